// Package facts is an audit's index: each entry under a covered key, with what is known of its receipt.
// It lives in memory while it is small, and on disk beyond that. Nothing that is committed is ever
// written over, so a kill at any moment leaves the last commit whole.
package facts

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dchest/siphash"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/disk"
	"rlog/proofs"
)

const (
	format       = "rlog/audit-state/v1"
	manifestName = "state.json"
	pagesName    = "entries"
	runPrefix    = "index-"
)

// A Store holds the facts. Its first failure sticks, and it then gives zero values: ask Err before
// believing any.
type Store struct {
	manifest
	// dir is empty in a store that is never committed.
	dir   string
	lock  io.Closer
	pager pager
	lists map[listKey]*List
	err   error
}

// The manifest names all that belongs to a commit.
type manifest struct {
	// Secret keys the fingerprints, so that no member can make two that collide.
	Secret [16]byte `json:"secret"`
	// Serial is the number of the newest run's file.
	Serial  int     `json:"serial"`
	Lists   []*List `json:"lists"`
	Pages   []*page `json:"pages"`
	Indexes Indexes `json:"indexes"`
	// Notes are the caller's own.
	Notes jsontext.Value `json:"notes,omitzero"`
}

// Indexes map fingerprints to entries, or to fingerprints.
type Indexes struct {
	Leaves     Index `json:"leaves"`
	Fields     Index `json:"fields"`
	Successors Index `json:"successors"`
	Seen       Index `json:"seen"`
}

func (x *Indexes) all() []*Index { return []*Index{&x.Leaves, &x.Fields, &x.Successors, &x.Seen} }

type manifestFile struct {
	Format   string         `json:"format"`
	SHA256   proofs.Hash    `json:"sha256"`
	Manifest jsontext.Value `json:"manifest"`
}

var errDamaged = errors.New("it is damaged; restore the directory from a backup, or audit all receipts with a new one")

// Temporary returns an empty store that leaves nothing behind.
func Temporary() *Store {
	s := new(Store)
	rand.Read(s.Secret[:])
	s.start()
	return s
}

// Open locks a directory, which may be new, and returns the store as it was last committed there.
func Open(dir string) (*Store, error) {
	if err := claim(dir); err != nil {
		return nil, err
	}
	lock, err := disk.LockDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	s := &Store{dir: dir, lock: lock}
	err = s.load()
	s.start()
	if errors.Is(err, fs.ErrNotExist) {
		rand.Read(s.Secret[:])
		err = s.Commit(nil)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.sweep()
	return s, nil
}

// claim makes the directory, and refuses one that holds anything but a state, or the start of one.
func claim(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, manifestName)); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, disk.PrivateDir); err != nil {
		return err
	}
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if !disk.IsLeftover(file.Name()) {
			return fmt.Errorf("%s is not empty, and has no %s of an audit; name a new or empty directory",
				dir, manifestName)
		}
	}
	return err
}

func (s *Store) load() error {
	path := filepath.Join(s.dir, manifestName)
	var file manifestFile
	if err := disk.ReadJSON(path, format, &file); err != nil {
		return err
	}
	if err := file.Manifest.Compact(); err != nil || sha256.Sum256(file.Manifest) != file.SHA256 {
		return fmt.Errorf("%s: %w", path, errDamaged)
	}
	return json.Unmarshal(file.Manifest, &s.manifest, json.RejectUnknownMembers(true))
}

// start links what the manifest holds to the store.
func (s *Store) start() {
	s.pager.start(s)
	s.lists = map[listKey]*List{}
	for number, list := range s.Lists {
		s.adopt(list, number)
	}
	for number, p := range s.Pages {
		list := s.Lists[p.List]
		list.pages = append(list.pages, pageNumber(number))
	}
	for _, index := range s.Indexes.all() {
		index.store = s
	}
}

// Commit makes all that was added durable, with the caller's notes.
func (s *Store) Commit(notes jsontext.Value) error {
	s.pager.commit()
	for _, index := range s.Indexes.all() {
		index.commit()
	}
	s.fail(disk.SyncDir(s.dir))
	if s.err != nil {
		return s.err
	}
	s.Notes = notes
	body, err := json.Marshal(&s.manifest)
	if err != nil {
		return err
	}
	text, err := json.Marshal(manifestFile{format, sha256.Sum256(body), body})
	if err != nil {
		return err
	}
	if err := disk.Replace(filepath.Join(s.dir, manifestName), text, disk.PrivateFile); err != nil {
		return err
	}
	s.sweep()
	return nil
}

// sweep removes the files that the manifest does not name. Any that stay only take up room.
func (s *Store) sweep() {
	named := map[string]bool{}
	for _, index := range s.Indexes.all() {
		for _, r := range index.Runs {
			named[r.Name] = true
		}
	}
	files, _ := os.ReadDir(s.dir)
	for _, file := range files {
		name := file.Name()
		if (strings.HasPrefix(name, runPrefix) && !named[name]) || disk.IsTemporary(name) {
			os.Remove(filepath.Join(s.dir, name))
		}
	}
}

// open opens one of the store's files. Those of a temporary store have no name, where the system allows.
func (s *Store) open(name string, flags int) (*os.File, error) {
	if s.dir != "" {
		return os.OpenFile(filepath.Join(s.dir, name), os.O_RDWR|flags, disk.PrivateFile)
	}
	file, err := os.CreateTemp("", "rlog-audit-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a directory with room", err)
	}
	os.Remove(file.Name())
	return file, nil
}

func (s *Store) closeFile(file *os.File) {
	if file == nil {
		return
	}
	file.Close()
	if s.dir == "" {
		os.Remove(file.Name())
	}
}

// Close drops what was not committed.
func (s *Store) Close() {
	s.closeFile(s.pager.file)
	for _, index := range s.Indexes.all() {
		for _, r := range index.Runs {
			s.closeFile(r.file)
		}
	}
	if s.lock != nil {
		s.lock.Close()
	}
}

// Err returns the store's first failure.
func (s *Store) Err() error { return s.err }

func (s *Store) fail(err error) {
	if s.err == nil && err != nil {
		s.err = fmt.Errorf("the audit's index: %w", err)
	}
}

// readAt fills data from a file, and checks it against its checksum.
func (s *Store) readAt(file *os.File, data []byte, offset int64, sum uint32) {
	_, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) || (err == nil && checksum(data) != sum) {
		err = fmt.Errorf("%s: %w", file.Name(), errDamaged)
	}
	if err != nil {
		s.fail(err)
		clear(data)
	}
}

// Print returns a fingerprint under the store's secret.
func (s *Store) Print(text []byte) uint64 {
	return siphash.Hash(binary.LittleEndian.Uint64(s.Secret[:]), binary.LittleEndian.Uint64(s.Secret[8:]), text)
}
