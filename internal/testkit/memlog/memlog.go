// Package memlog is a tiled log in memory, which a test can fork at will.
package memlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"

	flog "github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
	"github.com/transparency-dev/tessera/api/layout"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/tiles"
	"rlog/proofs"
)

// A Log is one history. It serves its hash tiles over HTTP, and is safe for concurrent use.
type Log struct {
	// Origin starts as the key's name.
	Origin string
	VKey   proofs.VKey
	signer note.Signer
	branch string

	mu   sync.Mutex
	tree *testonly.Tree
}

// New returns an empty log, with the same key for the same name.
func New(name string) *Log {
	seed := sha256.Sum256([]byte(name))
	secret, vkey, err := note.GenerateKey(bytes.NewReader(seed[:]), name)
	return &Log{
		Origin: name,
		VKey:   proofs.VKey(testkit.Must(vkey, err)),
		signer: testkit.Must(note.NewSigner(secret)),
		tree:   testonly.New(rfc6962.DefaultHasher),
	}
}

// Fork returns a copy under the same key, whose new entries differ from this log's.
func (l *Log) Fork() *Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	fork := &Log{
		Origin: l.Origin,
		VKey:   l.VKey,
		signer: l.signer,
		branch: l.branch + "'",
		tree:   testonly.New(rfc6962.DefaultHasher),
	}
	for i := range l.tree.Size() {
		fork.tree.Append(l.tree.LeafHash(i))
	}
	return fork
}

// GrowTo adds entries until there are at least size, and returns the log.
func (l *Log) GrowTo(size uint64) *Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.tree.Size() < size {
		l.tree.AppendData(fmt.Append(nil, l.branch, l.tree.Size()))
	}
	return l
}

// Tree returns the tree of the first size entries, and grows the log if need be.
func (l *Log) Tree(size uint64) proofs.Tree {
	l.GrowTo(size).mu.Lock()
	defer l.mu.Unlock()
	return proofs.Tree{Size: size, Root: proofs.Hash(l.tree.HashAt(size))}
}

// Sign signs any tree, with any extension lines.
func (l *Log) Sign(tree proofs.Tree, extension string) proofs.Checkpoint {
	text := flog.Checkpoint{Origin: l.Origin, Size: tree.Size, Hash: tree.Root[:]}.Marshal()
	return proofs.Checkpoint{
		Origin: l.Origin,
		Tree:   tree,
		Note:   string(testkit.Must(note.Sign(&note.Note{Text: string(text) + extension}, l.signer))),
	}
}

// Checkpoint signs the first size entries.
func (l *Log) Checkpoint(size uint64) proofs.Checkpoint { return l.Sign(l.Tree(size), "") }

// Proof returns the consistency proof between two sizes.
func (l *Log) Proof(older, newer uint64) (path []proofs.Hash) {
	if older == 0 || older >= newer {
		return nil
	}
	l.GrowTo(newer).mu.Lock()
	defer l.mu.Unlock()
	for _, hash := range testkit.Must(l.tree.ConsistencyProof(older, newer)) {
		path = append(path, proofs.Hash(hash))
	}
	return path
}

// Request returns the body of an honest add-checkpoint request.
func (l *Log) Request(older, newer uint64) string {
	return Request(older, l.Proof(older, newer), l.Checkpoint(newer).Note)
}

// Request returns the body of any add-checkpoint request.
func Request(older uint64, path []proofs.Hash, signed string) string {
	body := fmt.Sprintf("old %d\n", older)
	for _, hash := range path {
		body += base64.StdEncoding.EncodeToString(hash[:]) + "\n"
	}
	return body + "\n" + signed
}

// ServeHTTP serves hash tiles. Like a log that cleans up, it has no partial tile once the full one exists.
func (l *Log) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	levelText, indexText, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/tile/"), "/")
	level, index, partial, err := layout.ParseTileLevelIndexPartial(levelText, indexText)
	covered := tiles.Covered(level, index, l.tree.Size())
	width := int(partial)
	if partial == 0 {
		width = tiles.Width
	}
	if err != nil || width > covered || (covered == tiles.Width && partial > 0) {
		http.NotFound(out, r)
		return
	}
	span := uint64(1) << (level * layout.TileHeight)
	for i := range uint64(width) {
		first := (index*tiles.Width + i) * span
		_, _ = out.Write(l.tree.SubtreeHashAt(first, first+span)) // The caller notices a short tile.
	}
}
