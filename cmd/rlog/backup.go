//go:build unix

package main

import (
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/fsck"
	"rlog/internal/words"
	"rlog/log"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name:  "backup",
		Usage: "copy a log, running or not, as it is at one instant",
		Description: "The copy holds the log's keys and kept receipts. To restore it, serve it in the log's place.\n" +
			"\n" +
			"Example:\n   rlog backup --log log --out backups/monday",
		Flags: []cli.Flag{
			logFlag("the log's directory, `DIR`"),
			&cli.StringFlag{Name: "out", Usage: "a new or empty directory, `DIR`"},
		},
		Action: func(c *cli.Context) error {
			if _, err := logDir(c); err != nil {
				return err
			}
			if err := cmdline.Expect(c, 0, 0, "out"); err != nil {
				return err
			}
			out, err := filepath.Abs(c.String("out"))
			if err != nil {
				return err
			}
			return withLog(c, func(remote *client.Log) error {
				progress := cmdline.NewProgress(c).Between("copying")
				tree, err := remote.Backup(c.Context, out)
				progress.Clear()
				if err == nil {
					cmdline.Out(c).Linef("copied %s to %s", words.Count(tree.Size, "entry"), c.String("out"))
				}
				return err
			})
		},
	}
}

func restoreCommand() *cli.Command {
	return &cli.Command{
		Name: "restore", Usage: "bring a restored backup up to date from a newer export",
		Description: "Example:\n   rlog restore --log backups/monday --from exports/friday",
		Flags: []cli.Flag{
			logFlag("the restored copy's directory, `DIR`"),
			&cli.StringFlag{Name: "from", Usage: "the directory, `EXPORT`, that rlog export --all wrote"},
			&cli.BoolFlag{Name: "salvage", Usage: "use a damaged export, without its damaged heads and kept receipts"},
			&cli.BoolFlag{
				Name:  "vouch",
				Usage: "declare the copy up to date, for a log with no witnesses to ask; if it is not, the log forks",
			},
		},
		Action: restore,
	}
}

func restore(c *cli.Context) error {
	dir, err := logDir(c)
	if err != nil {
		return err
	}
	if c.String("from") == "" && !c.Bool("vouch") {
		return cmdline.Usagef(c, "--from is required; a copy that is up to date needs only rlog serve")
	}
	if c.String("from") != "" {
		if err := catchUp(c, dir); err != nil {
			return err
		}
	}
	if c.Bool("vouch") {
		return log.Vouch(c.Context, dir)
	}
	return nil
}

func catchUp(c *cli.Context, dir string) error {
	source, err := openExport(c.String("from"))
	if err != nil {
		return err
	}
	progress := cmdline.NewProgress(c).Between("catching up")
	defer progress.Clear()
	export, err := fsck.CheckExport(c.Context, source,
		func(done, total uint64) { progress.Show("rehashing", done, total) })
	if err != nil {
		return err
	}
	damage := export.Report.Findings
	bring := log.CatchUp
	if c.Bool("salvage") {
		bring = log.Salvage
	}
	done, err := bring(c.Context, dir, export)
	if err != nil && export.Whole && len(damage) > 0 && !c.Bool("salvage") {
		return fmt.Errorf("%w or, if there is none, add --salvage", err)
	}
	if err != nil {
		return err
	}
	progress.Clear()
	for _, finding := range damage {
		cmdline.Out(c).Linef("damaged, and not restored: %s", finding.Message)
	}
	cmdline.Out(c).Linef("caught up from %s to %s, with %s of the log's own; the export held %s",
		words.Number(done.From), words.Count(done.To, "entry"),
		words.Count(done.Records, "record"), words.Count(done.Kept, "kept receipt"))
	cmdline.Err(c).Linef("Members should send their newest receipts again: " +
		"that restores any kept copy that the export lacked.")
	return nil
}
