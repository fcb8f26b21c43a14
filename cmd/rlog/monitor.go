package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/audit"
	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/receipts/findings"
)

func monitorCommand() *cli.Command {
	return &cli.Command{
		Name: "monitor", Usage: "alert on entries under a member's keys that it did not issue", ArgsUsage: "FILE...",
		Description: "The files hold the receipts that the member issued. An alert is repeated on every run until a\n" +
			"receipt or --accept accounts for the entry.\n\n" +
			"Example:\n   rlog monitor --log https://log.example --trust trust " +
			"--member contoso --state monitor.json receipts.jsonl",
		Flags: scopeFlags(
			&cli.StringFlag{Name: "state", Usage: "keep the position in `FILE`"},
			&cli.BoolFlag{Name: "follow", Usage: "go on until a signal, or until something does not hold"},
			&cli.DurationFlag{
				Name:  "every",
				Value: 30 * time.Second,
				Usage: "with --follow, the `DURATION` between passes",
			},
		),
		Action: monitor,
	}
}

func monitor(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, -1, "log", "trust", "state"); err != nil {
		return err
	}
	if c.Bool("follow") && slices.Contains(c.Args().Slice(), "-") {
		return cmdline.Usagef(c, "--follow reads the files again for each pass, so they cannot be stdin")
	}
	stopped, stop := cmdline.UntilSignal(c.Context)
	defer stop()
	for {
		verdict, err := monitorPass(c)
		if !c.Bool("follow") || verdict == findings.Fails || verdict == "" {
			return err
		}
		if verdict == findings.CannotRun {
			cmdline.Err(c).Linef("rlog: %v; trying again", err)
		}
		select {
		case <-time.After(c.Duration("every")):
		case <-stopped.Done():
			return cmdline.Verdict(verdict)
		}
	}
}

// monitorPass returns no verdict after an error that waiting will not fix.
func monitorPass(c *cli.Context) (verdict findings.Verdict, err error) {
	path := c.String("state")
	var position audit.Position
	text, err := os.ReadFile(path)
	if err == nil {
		position, err = audit.ParsePosition(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf(
			"%s is not a monitor's state (%w); restore it, or name a new file to start from the beginning", path, err)
	}
	err = withScope(c, func(scope audit.Scope) error {
		progress := showSources(c, &scope)
		report, err := audit.Monitor(c.Context, scope, position)
		progress.Clear()
		if errors.Is(err, audit.ErrUnreachable) {
			verdict = findings.CannotRun
		}
		if err != nil {
			return withFlagHint(err)
		}
		if err = disk.WriteJSON(path, report.Position); err == nil {
			verdict = report.Verdict
		}
		return finish(conclude(c, report, report.Verdict, func(p *page) { p.monitor(report) }), err)
	})
	return verdict, err
}
