package main

import (
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/proofs"
)

// liveSources is sources for a command that acts on each line as it comes from a pipe or terminal.
func liveSources(c *cli.Context, progress *cmdline.Progress) []proofs.Source {
	live := map[string]bool{}
	for _, path := range c.Args().Slice() {
		if path != "-" {
			live[path] = mayStayOpen(os.Stat(path))
		} else if stdin, isFile := c.App.Reader.(*os.File); isFile {
			live["stdin"] = mayStayOpen(stdin.Stat())
		}
	}
	all := sources(c, c.Args().Slice(), progress)
	for i, source := range all {
		all[i].Reading.Live = live[source.Name]
	}
	return all
}

func mayStayOpen(info fs.FileInfo, err error) bool {
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}
