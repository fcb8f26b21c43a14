package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/toolcall"
	"rlog/recorder/calls"
)

func callsCommand() *cli.Command {
	return &cli.Command{
		Name:      "calls",
		Usage:     "list what an agent did, one row for each call",
		ArgsUsage: "DIR|FILE...",
		Description: "Reads a recorder's state directory, or receipts of any format. With --key or --trust, it verifies\n" +
			"the signatures and values of the calls that it shows.\n\n" +
			"Examples:\n   rlog calls --key agent.key.pub --day yesterday state\n" +
			"   rlog calls --tool refund --where booking_id=BK-1234 --json state\n" +
			"   rlog calls --last 10 --follow state",
		Flags: append(callFilterFlags(),
			&cli.StringSliceFlag{
				Name: "where", KeepSpace: true,
				Usage: "only calls with `FIELD=VALUE` in the clear or among their salted values; may be repeated",
			},
			&cli.StringFlag{Name: "text", Usage: "only calls with `TEXT` anywhere in their arguments or result"},
			&cli.IntFlag{Name: "last", Usage: "only the newest `N` calls", DefaultText: "all"},
			&cli.StringFlag{Name: "call", Usage: "show the call `ID` whole, with its result and each of its receipts"},
			&cli.BoolFlag{Name: "follow", Usage: "go on to list each call as it ends, until Ctrl-C"},
			&cli.BoolFlag{Name: "json", Usage: "print one call a line, as JSON"},
			&cli.BoolFlag{Name: "csv", Usage: "print the calls as CSV"},
			trustFlag("whose keys verify the calls"),
			&cli.StringSliceFlag{Name: "key", Usage: "a signer's public `KEY`: a file, hex or base64url"},
			&cli.StringSliceFlag{Name: "approver-key", Usage: "the public `KEY` of a person who may approve calls"},
			&cli.StringSliceFlag{
				Name:  "values",
				Usage: "a store of values, `FILE`, that does not lie beside its receipts; may be repeated",
			},
			legacyFlag(),
		),
		Action: listCalls,
	}
}

func callsQuery(c *cli.Context) (query calls.Query, err error) {
	switch {
	case c.Bool("json") && c.Bool("csv"):
		return query, cmdline.Usagef(c, "give --json or --csv, not both")
	case c.IsSet("last") && c.Int("last") < 1:
		return query, cmdline.Usagef(c, "--last must be 1 or more")
	case c.IsSet("call") && len(c.String("call")) < calls.ShortID:
		return query, cmdline.Usagef(c, "--call takes an ID as rlog calls lists it")
	}
	query = calls.Query{ID: c.String("call"), Text: c.String("text"), Limit: c.Int("last"), Newest: c.IsSet("last")}
	query.Where, err = api.ParseWhere(c.StringSlice("where"))
	if err != nil {
		return query, err
	}
	query.Filter, err = callFilter(c)
	return query, err
}

func listCalls(c *cli.Context) error {
	verifier, err := newVerifier(c)
	if err != nil {
		return err
	}
	query, err := callsQuery(c)
	if err != nil {
		return err
	}
	options := historyOptions(c)
	options.Values = c.StringSlice("values")
	options.Checker = receipts.Checker{Keys: verifier.Keys, AdmitLegacy: verifier.AdmitLegacy}
	progress := cmdline.NewProgress(c).Between("reading")
	history, err := calls.Open(options)
	progress.Clear()
	if err != nil {
		return err
	}
	defer history.Close()
	l := &listing{history: history, out: newCallPrinter(c, history.Verifies())}
	l.Verdict = receipts.Holds
	if err := l.list(c, query); err != nil {
		return err
	}
	if c.Bool("follow") {
		if err := l.follow(c, query); err != nil {
			return err
		}
	}
	return l.conclude(c)
}

// A listing prints calls, and remembers what is to be said of them at the end.
type listing struct {
	findings.Outcome
	history *calls.History
	out     callPrinter

	shown, verified, spans, moreFindings int
}

const maxCallFindings = 20

func (l *listing) show(call *calls.Call) {
	l.out.print(call)
	l.shown++
	if call.Verified {
		l.verified++
	}
	if call.Via == toolcall.ViaSpan {
		l.spans++
	}
	l.note(call.Findings)
}

func (l *listing) note(found []*findings.Finding) {
	for _, finding := range found {
		if len(l.Findings) < maxCallFindings {
			l.Add(finding)
			continue
		}
		l.Verdict = l.Verdict.And(finding.Verdict)
		l.moreFindings++
	}
}

func (l *listing) list(c *cli.Context, query calls.Query) error {
	var newest []*calls.Call
	for call, err := range l.history.List(c.Context, query) {
		switch {
		case err != nil:
			return err
		case query.Newest:
			newest = append(newest, call)
		default:
			l.show(call)
		}
	}
	for _, call := range slices.Backward(newest) {
		l.show(call)
	}
	return l.out.flush()
}

func (l *listing) follow(c *cli.Context, query calls.Query) error {
	ctx, stop := cmdline.UntilSignal(c.Context)
	defer stop()
	query.Newest = false
	for batch, err := range l.history.Follow(ctx, query) {
		if err != nil {
			return err
		}
		for _, call := range batch {
			l.show(call)
		}
		if err := l.out.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) conclude(c *cli.Context) error {
	unreadable := l.history.Unreadable()
	l.note(unreadable)
	if c.IsSet("call") && l.shown == 0 {
		l.Add(findings.Failf(client.CodeNoMatch, "no call that meets the conditions has the ID %q", c.String("call")))
	}
	if c.Bool("json") || c.Bool("csv") { // The calls have stdout to themselves.
		c.App.Writer = c.App.ErrWriter
	}
	p := newPage(c)
	p.findings(l.Findings)
	if l.moreFindings > 0 {
		p.Linef("and %s", words.Count(l.moreFindings, "more finding"))
	}
	if count := l.history.Unsearched(); count > 0 {
		p.Linef("not searched: %s whose values are erased or not at hand", words.Count(count, "call"))
	}
	if l.spans > 0 {
		p.Linef("from spans: %s, by the agent's own account; spans can be dropped before they arrive",
			words.Count(l.spans, "call"))
	}
	l.summary(p)
	if len(unreadable) > 0 {
		p.Linef("INCOMPLETE: some of the input could not be read as receipts, so calls may be missing")
	}
	p.flush()
	return cmdline.Verdict(l.Verdict)
}

func (l *listing) summary(p *page) {
	count := words.Count(l.shown, "call")
	switch {
	case l.shown == 0:
		p.Linef("no calls")
	case !l.history.Verifies():
		p.Linef("%s, NOT VERIFIED: give --key or --trust to check their signatures", count)
	case l.verified < l.shown:
		p.Linef("%s, of which %s NOT VERIFIED", count, words.Number(l.shown-l.verified))
	default:
		p.Linef("not checked: chains, approvals' terms and the log; rlog verify and rlog audit check those")
		p.Linef("%s, verified: the signatures hold, and the values shown are those that were signed", count)
	}
}
