//go:build unix

package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/log"
	"rlog/storage"
)

func clusterFlag() cli.Flag {
	return &cli.StringFlag{
		Name:  "cluster",
		Usage: "put the log in the empty MySQL database and S3 bucket that the JSON `FILE` names",
	}
}

func migrateCommand() *cli.Command {
	return &cli.Command{
		Name: "migrate", Usage: "move a stopped log into a cluster",
		Description: "The origin, keys, indexes and head history stay the same. The " +
			"old directory can afterwards only be read.\n" +
			"If this is interrupted, run it again.\n\n" +
			"Example:\n   rlog migrate --log log --cluster cluster.json --out front",
		Flags: []cli.Flag{
			logFlag("the log's directory, `DIR`"),
			clusterFlag(),
			&cli.StringFlag{
				Name:  "out",
				Usage: "a new or empty directory, `DIR`, for each front end to serve a copy of",
			},
		},
		Action: migrate,
	}
}

func migrate(c *cli.Context) error {
	dir, err := logDir(c)
	if err = cmp.Or(err, cmdline.Expect(c, 0, 0, "cluster", "out")); err != nil {
		return err
	}
	settings, err := storage.ReadSettings(c.String("cluster"))
	if err != nil {
		return err
	}
	progress := cmdline.NewProgress(c).Between("moving")
	tree, err := log.Migration{From: dir, FrontEnd: c.String("out"), To: settings, Progress: func(done, total uint64) {
		progress.Show("copying", done, total)
	}}.Run(c.Context)
	progress.Clear()
	if err != nil {
		return err
	}
	cmdline.Out(c).
		Linef("moved %s with the root %s, and made %s read-only", words.Count(tree.Size, "entry"), tree.Root, dir)
	cmdline.Err(c).
		Linef("Copy %s to each front end, and start them with rlog serve. "+
			"%s still holds the keys and kept receipts; remove it once they run.", c.String("out"), dir)
	return nil
}
