// Package profile makes and reads the directory in which one who has joined a log keeps its address, the
// tokens, the keys and the trust.
package profile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"rlog/api"
	"rlog/api/registry"
	"rlog/internal/disk"
	"rlog/internal/textfile"
	"rlog/receipts"
)

// A File is one of a profile's.
type File string

// The files of a profile. Only the first and the trust are sure to be there: the owner may take the
// identity key offline, and leave the admin token out of a copy for a recorder.
const (
	settingsFile  File = "profile.json"
	Trust         File = "trust.json"
	AdminToken    File = "admin.token"
	RecorderToken File = "recorder.token"
	AgentKey      File = "agent.key"
	IdentityKey   File = "identity.key"

	format = "rlog/profile/v1"
)

// A Profile is one party's standing with one log.
type Profile struct {
	Dir    string        `json:"-"`
	Format string        `json:"format"`
	Log    string        `json:"log"`
	Name   string        `json:"name"`
	Kind   registry.Kind `json:"kind"`
	// Joining is the id of the invitation, until Join has finished.
	Joining string `json:"joining,omitzero"`
}

// DefaultDir returns where the user's profile is.
func DefaultDir() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "rlog", "profile"), err
}

// Load reads the profile in dir. If there is none, the error is fs.ErrNotExist.
func Load(dir string) (*Profile, error) {
	p, err := read(dir)
	if err == nil && p.Joining != "" {
		return nil, fmt.Errorf("the profile in %s is not finished; run rlog join again with the same invitation", dir)
	}
	return p, err
}

func read(dir string) (*Profile, error) {
	p := &Profile{Dir: dir}
	return p, disk.ReadJSON(p.Path(settingsFile), format, p)
}

func (p *Profile) save() error { return disk.WriteJSON(p.Path(settingsFile), p) }

// Path returns where a file of the profile belongs.
func (p *Profile) Path(file File) string { return filepath.Join(p.Dir, string(file)) }

// Find returns the path of the first of the files that the profile has, or "".
func (p *Profile) Find(files ...File) string {
	for _, file := range files {
		if _, err := os.Stat(p.Path(file)); err == nil {
			return p.Path(file)
		}
	}
	return ""
}

// IsFor reports whether an address is that of the profile's log.
func (p *Profile) IsFor(address string) bool {
	return strings.TrimSuffix(address, "/") == strings.TrimSuffix(p.Log, "/")
}

func (p *Profile) readToken(file File) (string, error) {
	text, err := os.ReadFile(p.Path(file))
	return strings.TrimSpace(string(text)), err
}

func (p *Profile) saveToken(file File, token string) error {
	return disk.Replace(p.Path(file), []byte(token+"\n"), disk.PrivateFile)
}

// TokenFile returns the path of the profile's token with an id, or "".
func (p *Profile) TokenFile(id string) string {
	for _, file := range []File{AdminToken, RecorderToken} {
		token, err := p.readToken(file)
		if err == nil && len(id) >= api.TokenIDLength && strings.HasPrefix(api.HashToken(token).String(), id) {
			return p.Path(file)
		}
	}
	return ""
}

// Key reads one of the profile's keys.
func (p *Profile) Key(file File) (*receipts.PrivateKey, error) {
	text, err := os.ReadFile(p.Path(file))
	if err != nil {
		return nil, err
	}
	key, err := receipts.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Path(file), err)
	}
	return key, nil
}

func (p *Profile) savePublic(file File, key *receipts.PrivateKey) error {
	public, err := textfile.MarshalIndented(key.Public())
	if err != nil {
		return err
	}
	return disk.Replace(p.Path(file)+".pub", public, disk.PrivateFile)
}

// MoveKey puts one of the profile's keys in the place of another.
func (p *Profile) MoveKey(from, to File) error {
	key, err := p.Key(from)
	if err != nil {
		return err
	}
	if err := p.savePublic(to, key); err != nil {
		return err
	}
	if err := os.Rename(p.Path(from), p.Path(to)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(p.Path(from)+".pub"), disk.SyncDir(p.Dir))
}

// MakeKey makes a key in a file of the profile, or reads the one that an earlier try has made.
func (p *Profile) MakeKey(file File) (*receipts.PrivateKey, error) {
	if p.Find(file) != "" {
		return p.Key(file)
	}
	key := receipts.GenerateKey()
	if err := p.savePublic(file, key); err != nil {
		return nil, err
	}
	return key, disk.Create(p.Path(file), key.JWK(), disk.PrivateFile)
}
