package log

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/disk"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/storage"
	"rlog/storage/backends"
)

// The files of a log's directory, beside those of its back end.
const (
	configFile   = "log.json"
	logKeyFile   = "log.key"
	adminKeyFile = "admin.key"

	configFormat = "rlog/log/v1"
)

// config is fixed when the log is made, but for where it lives.
type config struct {
	Format        string             `json:"format"`
	VKey          proofs.VKey        `json:"vkey"`
	AdminKey      receipts.PublicKey `json:"admin_key"`
	IndexedFields []string           `json:"indexed_fields"`
	// SSHAgent, if set, is the socket of the agent that holds the log's key.
	SSHAgent string `json:"ssh_agent,omitzero"`
	// Cluster says that the directory is a front end's, and that its settings say where the log is.
	Cluster bool `json:"cluster,omitzero"`
	// MovedTo, if set, is the id of the cluster that has taken over from this directory.
	MovedTo string `json:"moved_to,omitzero"`
}

// write comes last when a directory is filled: one without the configuration is no log.
func (c *config) write(dir string) error { return disk.WriteJSON(filepath.Join(dir, configFile), c) }

func (c *config) identity() storage.Identity {
	return storage.Identity{Log: c.VKey, OwnKey: c.AdminKey.Hash()}
}

// bookingField is always indexed.
const bookingField = "booking_id"

// maxIndexedFields bounds the indexed fields, each of which adds to every kept receipt's cost.
const maxIndexedFields = 8

// A Spec holds the choices that are made when a log is made. The zero value suits most logs.
type Spec struct {
	// Indexed lists the fields, beside booking_id, by which kept receipts are looked up at once.
	Indexed []string
	// SSHAgent is the socket of an agent that holds the log's key, and SSHKey is that key's fingerprint.
	SSHAgent, SSHKey string
	// Cluster, if set, puts the log in an empty database and bucket. The directory is then a front end's.
	Cluster *storage.Settings
}

// Create is Spec.Create with no choices.
func Create(ctx context.Context, dir, origin string) (proofs.VKey, error) {
	return Spec{}.Create(ctx, dir, origin)
}

// Create makes a log in a new or empty directory, and returns its vkey.
func (s Spec) Create(ctx context.Context, dir, origin string) (proofs.VKey, error) {
	if err := proofs.CheckName(origin); err != nil {
		return "", err
	}
	fields := append([]string{bookingField}, s.Indexed...)
	slices.Sort(fields)
	fields = slices.Compact(fields)
	if len(fields) > maxIndexedFields {
		return "", fmt.Errorf("a log indexes at most %d fields, %s among them; any other field is found by scan",
			maxIndexedFields, bookingField)
	}
	if i := slices.IndexFunc(fields, func(f string) bool { return f == "" || strings.Contains(f, "=") }); i >= 0 {
		return "", fmt.Errorf("%q cannot be the name of an indexed field", fields[i])
	}
	if _, err := readConfig(dir); err == nil {
		return "", fmt.Errorf("%s holds a log already", dir)
	}
	c := &config{Format: configFormat, IndexedFields: fields, Cluster: s.Cluster != nil}
	secrets, err := s.newKeys(origin, c)
	if err != nil {
		return "", err
	}
	if err := disk.NewDir(dir, disk.PrivateDir); err != nil {
		return "", err
	}
	err = backends.Create(ctx, dir, s.Cluster, c.identity(), func() (note.Signer, error) {
		for name, content := range secrets {
			if err := disk.Create(filepath.Join(dir, name), content, disk.PrivateFile); err != nil {
				return nil, err
			}
		}
		keys, err := readKeys(dir, c)
		return keys.signer, err
	})
	if err != nil {
		return "", err
	}
	return c.VKey, c.write(dir)
}

var quiet = slog.New(slog.DiscardHandler)

func (l *Log) openBackend(ctx context.Context) (storage.Backend, error) {
	return backends.Open(ctx, backends.Config{
		Dir:        l.dir,
		Remote:     l.config.Cluster,
		Log:        l.config.VKey,
		Signer:     l.keys.signer,
		Logger:     l.options.Logger,
		DiskLogger: l.options.DiskLogger,
		OnFailure:  l.stop,
	})
}

// copyIdentity gives another directory the log's keys, and then the configuration c.
func (l *Log) copyIdentity(dir string, c *config) error {
	return l.writeIdentity(disk.Under(dir, disk.PrivateFile, disk.PrivateDir), c)
}

func (l *Log) writeIdentity(write disk.WriteFunc, c *config) error {
	names := []string{adminKeyFile}
	if c.SSHAgent == "" {
		names = append(names, logKeyFile)
	}
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(l.dir, name))
		if err != nil {
			return err
		}
		if err := write(name, content); err != nil {
			return err
		}
	}
	return disk.WriteJSONTo(write, configFile, c)
}

func readConfig(dir string) (*config, error) {
	if disk.IsUnfinished(os.DirFS(dir)) {
		return nil, fmt.Errorf("%s is a backup or export that is not finished; if it was cut short, take it again", dir)
	}
	var c config
	err := disk.ReadJSON(filepath.Join(dir, configFile), configFormat, &c)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(
			"%s holds no log; check the path, start a URL with http:// or https://, or make a log with rlog init", dir)
	}
	if err != nil {
		return nil, err
	}
	return &c, nil
}
