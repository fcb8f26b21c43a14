package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/toolcall"
	"rlog/recorder/calls"
)

// callFilterFlags choose calls, for calls, prove, reveal and erase. Each has its own --where.
func callFilterFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name:  "since",
			Usage: "only calls from `TIME` on: today, yesterday, a date, a time with its zone, or an age such as 2h or 30d",
		},
		&cli.StringFlag{Name: "until", Usage: "only calls before `TIME`"},
		&cli.StringFlag{Name: "day", Usage: "only calls of one `DAY`: today, yesterday or a date, in local time"},
		&cli.StringSliceFlag{Name: "tool", KeepSpace: true, Usage: "only calls of the tool `NAME`; may be repeated"},
		&cli.StringSliceFlag{
			Name:  "outcome",
			Usage: "only calls with the `OUTCOME`, such as ok, error, unknown, denied or held; may be repeated",
		},
	}
}

func callFilter(c *cli.Context) (filter toolcall.Filter, err error) {
	filter.Tools = c.StringSlice("tool")
	filter.Outcomes, err = parseEach(c, "outcome", parseOutcome)
	if err != nil {
		return filter, err
	}
	filter.Since, filter.Until, err = callPeriod(c)
	return filter, err
}

func parseOutcome(text string) (toolcall.Outcome, error) {
	if !slices.Contains(toolcall.Outcomes, toolcall.Outcome(text)) {
		return "", fmt.Errorf("%q is none of %s", text, strings.Trim(fmt.Sprint(toolcall.Outcomes), "[]"))
	}
	return toolcall.Outcome(text), nil
}

func callPeriod(c *cli.Context) (since, until time.Time, err error) {
	now := time.Now()
	read := func(flag string, parse func(string, time.Time) (time.Time, error)) (t time.Time) {
		if !c.IsSet(flag) || err != nil {
			return t
		}
		t, err = parse(c.String(flag), now)
		if err != nil {
			err = cmdline.Usagef(c, "--%s: %v", flag, err)
		}
		return t
	}
	since = read("since", calls.ParseTime)
	until = read("until", calls.ParseTime)
	day := read("day", calls.ParseDay)
	switch {
	case err != nil:
	case c.IsSet("day") && (c.IsSet("since") || c.IsSet("until")):
		err = cmdline.Usagef(c, "--day goes with neither --since nor --until")
	case c.IsSet("day"):
		return day, day.AddDate(0, 0, 1), nil
	case c.IsSet("until") && !since.Before(until):
		err = cmdline.Usagef(c, "--since must come before --until")
	}
	return since, until, err
}

// historyOptions names the command's files. "-" is stdin.
func historyOptions(c *cli.Context) calls.Options {
	options := calls.Options{Paths: slices.DeleteFunc(c.Args().Slice(), func(path string) bool { return path == "-" })}
	if len(options.Paths) < c.NArg() {
		options.Streams = sources(c, []string{"-"}, cmdline.NewProgress(c))
	}
	return options
}

// withCallFilter runs prove or reveal on the receipts of the calls that the flags choose. With --where
// alone, it looks among salted values only if no receipt has the fields in the clear.
func withCallFilter(
	c *cli.Context, options client.ProveOptions, run func(client.ProveOptions) (*client.ProveReport, error),
) (*client.ProveReport, error) {
	filter, err := callFilter(c)
	if err != nil {
		return nil, err
	}
	if !filter.IsZero() && (!c.Args().Present() || c.Bool("complete")) {
		return nil, cmdline.Usagef(c, "choosing calls by time, tool or outcome needs their files, and no --complete")
	}
	if filter.IsZero() {
		report, err := run(options)
		canLookAgain := c.Args().Present() && !slices.Contains(c.Args().Slice(), "-") && !c.Bool("complete")
		if err != nil || len(options.Where) == 0 || !canLookAgain || !slices.ContainsFunc(report.Findings, isNoMatch) {
			return report, err
		}
	}
	items, inClear, err := chosenReceipts(c, calls.Query{Filter: filter, Where: options.Where})
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		report := new(client.ProveReport)
		report.Add(noCallMatches(options))
		return report, nil
	}
	if !inClear {
		options.Where = nil
	}
	options.Items = slices.Values(items)
	return run(options)
}

func isNoMatch(finding *findings.Finding) bool { return finding.Code == client.CodeNoMatch }

func noCallMatches(options client.ProveOptions) *findings.Finding {
	message := "no call meets the conditions"
	if len(options.Where) > 0 {
		message = "no receipt has " + strings.Join(options.Where.Strings(),
			" and ") + ", in the calls that were asked for"
	}
	return findings.Failf(client.CodeNoMatch, "%s", message).WithHint("rlog calls lists what the files hold")
}

// chosenReceipts also reports whether each of their calls has a receipt that meets the conditions in the clear.
func chosenReceipts(c *cli.Context, query calls.Query) (items []receipts.Item, inClear bool, _ error) {
	options := historyOptions(c)
	options.Values = c.StringSlice("values")
	history, err := calls.Open(options)
	if err != nil {
		return nil, false, err
	}
	defer history.Close()
	for _, finding := range history.Unreadable() {
		items = append(items, receipts.Item{Place: finding.Place, Finding: finding})
	}
	size := 0
	inClear = true
	meets := func(r *calls.Receipt) bool { return query.Where.Matches(r.Signed) }
	for call, err := range history.List(c.Context, query) {
		if err != nil {
			return nil, false, err
		}
		inClear = inClear && slices.ContainsFunc(call.Receipts, meets)
		for _, r := range call.Receipts {
			size += len(r.JSON)
			items = append(items, receipts.Item{Place: r.Place, JSON: r.JSON})
		}
		if size > proofs.MaxFileSize {
			return nil, false, fmt.Errorf("%w: a proof holds at most %d MiB",
				client.ErrTooManyReceipts, proofs.MaxFileSize>>20)
		}
	}
	return items, inClear, nil
}
