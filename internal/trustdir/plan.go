package trustdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"rlog/internal/durable"
	"rlog/proofs"
	"rlog/receipts"
)

// A Plan is what writing a log's claims into a trust directory or file would do.
type Plan struct {
	// Trust is what the directory would then hold.
	Trust *proofs.Trust
	// Changes lists how that differs from a trust directory that is there already.
	Changes []string

	path   string
	exists bool
}

// NewPlan merges what one log claims with what path holds. No pinned member, key or end of a key
// is ever dropped: a log must not be able to take one out of an audit.
func NewPlan(path string, claimed *proofs.Trust) (*Plan, error) {
	if entries, err := os.ReadDir(path); errors.Is(err, fs.ErrNotExist) || (err == nil && len(entries) == 0) {
		_, err := claimed.Keyring()
		return &Plan{Trust: claimed, path: path}, err
	}
	old, err := Load(path)
	if err != nil {
		return nil, err
	}
	merged, err := merge(old, claimed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	before, after := old.Describe(), merged.Describe()
	return &Plan{merged, slices.Concat(missing("- ", before, after), missing("+ ", after, before)), path, true}, nil
}

func missing(mark string, lines, from []string) (marked []string) {
	present := map[string]bool{}
	for _, line := range from {
		present[line] = true
	}
	for _, line := range lines {
		if !present[line] {
			marked = append(marked, mark+line)
		}
	}
	return marked
}

func merge(old, claimed *proofs.Trust) (*proofs.Trust, error) {
	merged := old
	for _, log := range claimed.Policy.Logs() {
		var err error
		if merged, err = mergeLog(merged, claimed, log); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func mergeLog(old, claimed *proofs.Trust, log proofs.Log) (*proofs.Trust, error) {
	origin, logs := log.VKey.Name(), old.Policy.Logs()
	switch i := slices.IndexFunc(logs, func(l proofs.Log) bool { return l.VKey.Name() == origin }); {
	case i < 0:
		if same, err := claimed.Policy.WithLogs(logs...); err != nil || same.String() != old.Policy.String() {
			return nil, fmt.Errorf("its policy has one quorum for all its logs, and %q has other witnesses; write another directory for that log", origin)
		}
		logs = append(logs, log)
	case logs[i].VKey != log.VKey:
		return nil, fmt.Errorf("it pins another key for %q, and a log never changes its key; this is another log under the same name", origin)
	case log.URL != nil:
		logs[i] = log
	}
	policy, err := claimed.Policy.WithLogs(logs...)
	merged := &proofs.Trust{Policy: policy, AdminKeys: map[string]receipts.PublicKey{}, Members: maps.Clone(old.Members)}
	if pinned, found := old.AdminKeys[origin]; found && pinned != claimed.AdminKeys[origin] {
		return nil, fmt.Errorf("it pins another administrative key for %q, and a log never changes that key", origin)
	}
	maps.Copy(merged.AdminKeys, claimed.AdminKeys)
	maps.Copy(merged.AdminKeys, old.AdminKeys)
	merged.Past = slices.Concat(
		slices.DeleteFunc(slices.Clone(old.Past), func(p proofs.PastPolicy) bool { return p.Origin == origin }),
		slices.DeleteFunc(slices.Clone(claimed.Past), func(p proofs.PastPolicy) bool { return p.Origin != origin }))
	for member, keys := range claimed.Members {
		merged.Members[member] = mergeKeys(merged.Members[member], keys)
	}
	if err == nil {
		_, err = merged.Keyring()
	}
	return merged, err
}

func mergeKeys(old, claimed []receipts.Key) []receipts.Key {
	merged, at := slices.Clone(old), map[receipts.PublicKey]int{}
	for i, key := range old {
		at[key.Public] = i
	}
	for _, key := range claimed {
		i, pinned := at[key.Public]
		if !pinned {
			merged = append(merged, key)
			continue
		}
		for _, end := range key.Ends {
			if !slices.ContainsFunc(merged[i].Ends, end.Equal) {
				merged[i].Ends = append(slices.Clip(merged[i].Ends), end)
			}
		}
	}
	return merged
}

// Write carries out the plan.
func (p *Plan) Write() error {
	if p.exists && len(p.Changes) == 0 {
		return nil
	}
	if isFile(p.path) {
		text, err := p.Trust.File()
		if err != nil {
			return err
		}
		return durable.Under(filepath.Dir(p.path), durable.PublicFile, durable.PublicDir)(filepath.Base(p.path), text)
	}
	files, err := p.Trust.Files()
	if err != nil {
		return err
	}
	replace := durable.Under(p.path, durable.PublicFile, durable.PublicDir)
	write := func(name string) error {
		if present, err := os.ReadFile(filepath.Join(p.path, filepath.FromSlash(name))); err == nil && bytes.Equal(present, files[name]) {
			return nil
		}
		return replace(name, files[name])
	}
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for name := range files {
		if name != proofs.PolicyFile {
			writes.Go(func() error { return write(name) })
		}
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	return write(proofs.PolicyFile) // It comes last, so that a directory that lacks members cannot be loaded.
}

// concurrentWrites lets the syncs of many members' files overlap.
const concurrentWrites = 16
