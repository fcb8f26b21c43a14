package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "say whether a log takes writes and is witnessed; exit code 3 if not",
		Description: "This is the log's own word. It needs no token.\n\nExample:\n" +
			"   rlog status --log https://log.example",
		Flags: logFlags(jsonFlag()),
		Action: func(c *cli.Context) error {
			if err := cmdline.Expect(c, 0, 0); err != nil {
				return err
			}
			return withLog(c, func(remote *client.Log) error { return status(c, remote) })
		},
	}
}

func status(c *cli.Context, remote *client.Log) error {
	progress := cmdline.NewProgress(c).Between(awaitingWitnesses)
	status, err := remote.Status(c.Context, 6*time.Second)
	progress.Clear()
	if err != nil {
		return err
	}
	verdict := receipts.Holds
	if len(status.Problems) > 0 {
		verdict = findings.Unproven
	}
	return conclude(c, status, verdict, func(p *page) {
		p.Linef("%s: %s, %s witnessed", status.Origin, words.Count(status.Entries, "entry"),
			words.Number(status.Witnessed))
		p.Linef("%s", status.Policy)
		if !status.FreshAsOf.IsZero() {
			p.Linef("fresh as of %s", words.Time(status.FreshAsOf))
		}
		if status.Sealed {
			p.Linef("sealed: it takes no more receipts")
		}
		for _, problem := range status.Problems {
			p.Linef("problem: %s", problem)
		}
	})
}
