package main

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"rlog/client"
)

// A turn runs use with a client for --log.
type turn func(use func(*client.Log) error) error

// withLogInTurns is withLog for a command that waits between its uses of the log. A directory is
// opened for each turn, so that others can have it in between.
func withLogInTurns(c *cli.Context, command func(turn) error) error {
	if !isURL(c.String("log")) {
		return command(func(use func(*client.Log) error) error { return withLog(c, use) })
	}
	return withLog(c, func(remote *client.Log) error {
		return command(func(use func(*client.Log) error) error { return use(remote) })
	})
}

// treeChanged returns a function that reports whether the tree in a log's directory has grown
// since it was last called. Where it cannot tell, as in a cluster, it says yes.
func treeChanged(dir string) func() bool {
	var last []byte
	return func() bool {
		checkpoint, err := os.ReadFile(filepath.Join(dir, "tree", "checkpoint"))
		if err != nil {
			return true
		}
		tree, _, _ := bytes.Cut(checkpoint, []byte("\n\n"))
		changed := !bytes.Equal(tree, last)
		last = tree
		return changed
	}
}
