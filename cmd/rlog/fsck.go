package main

import (
	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/fsck"
	"rlog/internal/words"
)

func fsckCommand() *cli.Command {
	return &cli.Command{
		Name: "fsck", Usage: "rehash a whole log, and name all damage",
		Description: "Example:\n   rlog fsck --log log",
		Flags:       logFlags(jsonFlag()),
		Action: func(c *cli.Context) error {
			if err := cmdline.Expect(c, 0, 0); err != nil {
				return err
			}
			return withLogFor(c, toInspect, func(remote *client.Log) error { return runFsck(c, remote) })
		},
	}
}

func runFsck(c *cli.Context, remote *client.Log) error {
	progress := cmdline.NewProgress(c).Between("checking")
	report, err := fsck.Run(c.Context, remote, func(done, total uint64) { progress.Show("rehashing", done, total) })
	progress.Clear()
	if err != nil {
		return err
	}
	return conclude(c, report, report.Verdict, func(p *page) {
		p.findings(report.Findings)
		p.Linef("%s: checked %s, %s and %s", report.Origin,
			words.Count(report.Entries, "entry"), words.Count(report.Heads, "head"), words.Count(report.Kept,
				"kept receipt"))
		p.notChecked(report.NotChecked)
		p.verdict(report.Verdict)
	})
}
