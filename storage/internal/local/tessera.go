package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"rlog/internal/disk"
	"rlog/proofs"
)

// This file holds all that reads or writes Tessera's private state, version 1.

const stateDir = ".state"

// readTreeState reads the tree's size, and the root that Tessera's API leaves out.
func readTreeState(dir string) (proofs.Tree, error) {
	path := filepath.Join(dir, stateDir, "treeState")
	var state struct {
		Size uint64   `json:"size"`
		Root [32]byte `json:"root"`
	}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	if err != nil {
		return proofs.Tree{}, fmt.Errorf(
			"the tree's state is missing or damaged (%w), and going on without it would fork the log; "+
				"restore %s, which copies that skip hidden files leave out", err, filepath.Dir(path))
	}
	return proofs.Tree{Size: state.Size, Root: state.Root}, nil
}

// checkLockFile fails where Tessera would panic, in a goroutine of its own: if its lock file cannot
// be opened, as on a disk that has turned read-only. Tessera must not be holding that lock.
func checkLockFile(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, stateDir), disk.PrivateDir); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, stateDir, "treeState.lock"), os.O_CREATE|os.O_RDWR, disk.PrivateFile)
	if err != nil {
		return err
	}
	return file.Close()
}

// removeTemporaries removes the temporary copies of the checkpoint and of Tessera's state that a crash has left.
func removeTemporaries(dir string) error {
	return errors.Join(
		removeIf(dir, func(name string) bool { return strings.HasPrefix(name, ".tmp-") }),
		removeIf(filepath.Join(dir, stateDir),
			func(name string) bool { return strings.ContainsAny(name, "0123456789") }),
	)
}

// writeTreeState makes Tessera go on from a tree whose tiles are in place. write takes paths within the tree's
// directory.
func writeTreeState(write disk.WriteFunc, tree proofs.Tree) error {
	state, err := json.Marshal(struct {
		Size uint64 `json:"size"`
		Root []byte `json:"root"`
	}{tree.Size, tree.Root[:]})
	if err != nil {
		return err
	}
	return write(stateDir+"/treeState", state)
}

// syncTreeState is for a process that died between renaming the state and syncing that.
func syncTreeState(dir string) error { return disk.SyncDir(filepath.Join(dir, stateDir)) }
