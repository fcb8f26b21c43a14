package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/internal/disk/stream"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func addCommand() *cli.Command {
	return &cli.Command{
		Name: "add", Usage: "check receipts and log them; safe to run again", ArgsUsage: "FILE...",
		Description: "By default only leaves are sent, and the log never sees a receipt's content.\n" +
			"A pipe is logged as its lines come.\n\n" +
			"Example:\n   RLOG_TOKEN=$(cat token) rlog add --log https://log.example receipts.jsonl",
		Flags: logFlags(
			keepFlag(),
			&cli.BoolFlag{Name: "no-wait", Usage: "return once the receipts are durable, before they are witnessed"},
			waitFlag(30*time.Second),
			trustFlag(toJudgeHeads),
			&cli.StringFlag{
				Name:  "head-out",
				Usage: "save the head that covers the receipts in `FILE`, to show to an audit",
			},
			legacyFlag(),
			jsonFlag(),
		),
		Action: add,
	}
}

func add(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, -1); err != nil {
		return err
	}
	trust, err := optionalTrust(c)
	if err != nil {
		return err
	}
	options := client.AddOptions{
		Keep:        c.Bool("keep"),
		AdmitLegacy: c.Bool("legacy"),
		Wait:        c.Duration("wait"),
		Trust:       trust,
	}
	if c.Bool("no-wait") {
		options.Wait = 0
	}
	path := c.String("head-out")
	if path != "" && options.Wait <= 0 {
		return cmdline.Usagef(c, "there is no head for --head-out without waiting")
	}
	if err := proofOutput.checkReplaceable(path); err != nil {
		return err
	}
	return withLogInTurns(c, func(take turn) error {
		addition := client.NewAddition(options)
		err := sendInput(c, take, addition)
		report := addition.Report
		logged := report.Added + report.Repeated
		if err != nil && logged == 0 && len(report.Findings) == 0 {
			return err
		}
		if err != nil {
			report.Verdict = report.Verdict.And(findings.CannotRun)
			err = fmt.Errorf("%w; %s logged so far, and the same command will go on from there",
				err, words.Count(logged, "receipt"))
		}
		if path := c.String("head-out"); path != "" && report.Head != nil {
			err = errors.Join(err, disk.Replace(path, []byte(report.Head.Note), disk.PublicFile))
		}
		return finish(conclude(c, report, report.Verdict, func(p *page) { p.addition(report, options) }), err)
	})
}

// idleTimeout is how long a connection to the log outlasts the input's last line.
const idleTimeout = 500 * time.Millisecond

// sendInput logs the command's input as it comes, and waits for the witnesses at its end.
func sendInput(c *cli.Context, take turn, addition *client.Addition) error {
	progress := cmdline.NewProgress(c)
	defer progress.Clear()
	all := liveSources(c, progress)
	untilStopped := c.Context
	if stream.AnyLive(all) { // A file can be read again, so a signal need not wait for it.
		var stop context.CancelFunc
		untilStopped, stop = cmdline.UntilSignal(c.Context)
		defer stop()
	} else {
		progress.Between(awaitingWitnesses)
	}
	input := stream.Open(untilStopped, all)
	defer input.Close()
	for {
		err := take(func(remote *client.Log) error { return sendBursts(c, remote, input, addition) })
		if err != nil || addition.Refused() {
			return err
		}
		if input.Ended() {
			break
		}
		input.Wait(nil)
	}
	if input.Cut() {
		return stream.ErrCut
	}
	return nil
}

// sendBursts is one turn, which lasts until the input pauses or ends.
func sendBursts(c *cli.Context, remote *client.Log, input *stream.Input, addition *client.Addition) error {
	if !input.Wait(time.After(idleTimeout)) { // A wrong token or address should show before the first line does.
		return addition.Send(c.Context, remote, slices.Values([]receipts.Item{}))
	}
	for !input.Ended() {
		known := len(addition.Report.Findings)
		if err := addition.Send(c.Context, remote, input.Burst()); err != nil || addition.Refused() {
			return err
		}
		if !input.Ended() { // The report may be days away.
			printNow(c, addition.Report.Findings[known:])
		}
		if !input.Wait(time.After(idleTimeout)) {
			return nil
		}
	}
	return addition.Confirm(c.Context, remote)
}

func printNow(c *cli.Context, found []*findings.Finding) {
	for _, finding := range found {
		cmdline.Err(c).Linef("%s: not logged: %s", finding.Place, finding.Message)
	}
}

func (p *page) addition(report *client.AddReport, options client.AddOptions) {
	p.findings(report.Findings)
	line := fmt.Sprintf("added %s", words.Count(report.Added, "receipt"))
	if report.Repeated > 0 {
		line += fmt.Sprintf(", found %s in the log already", words.Number(report.Repeated))
	}
	if len(report.Indexes) > 0 {
		line += ": " + describeRuns(report.Indexes)
	}
	p.Linef("%s", line)
	if report.Erased > 0 {
		p.Linef("%s erased earlier, and not kept again", words.Count(report.Erased, "receipt"))
	}
	if report.Head != nil {
		p.Linef("%s", witnessed(*report.Head))
	} else if options.Wait <= 0 && len(report.Indexes) > 0 {
		p.notChecked([]string{"that they are witnessed"})
	}
	if options.AdmitLegacy {
		p.notChecked([]string{"the current signing rule: --legacy admits older ones"})
	}
}

func describeRuns(runs []client.Run) string {
	const most = 8
	if len(runs) == 1 && runs[0].Count == 1 {
		return fmt.Sprint("index ", runs[0].First)
	}
	var parts []string
	for _, run := range runs[:min(len(runs), most)] {
		part := fmt.Sprint(run.First)
		if run.Count > 1 {
			part += fmt.Sprint(" to ", run.First+uint64(run.Count)-1)
		}
		parts = append(parts, part)
	}
	if len(runs) > most {
		parts = append(parts, "and more (--json lists all)")
	}
	return "indexes " + strings.Join(parts, ", ")
}
