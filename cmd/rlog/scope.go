package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"rlog/audit"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/disk/statementfile"
	"rlog/proofs"
)

// scopeFlags returns the flags that audit and monitor share, followed by a command's own.
func scopeFlags(own ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		&cli.StringSliceFlag{
			Name:    "log",
			EnvVars: []string{"RLOG_LOG"},
			Usage:   "a log's directory or `URL`; repeat it for each log of the policy",
		},
		&cli.StringSliceFlag{
			Name:  "token-file",
			Usage: "read a token from `FILE`; with several URLs, give one for each, in the same order",
		},
		trustFlag("whose keys you have confirmed"),
		&cli.StringSliceFlag{
			Name:  "member",
			Usage: "cover only the member `NAME`; may be repeated (default: all in the trust directory)",
		},
		&cli.StringSliceFlag{
			Name:  "accept",
			Usage: "excuse findings, as `[ORIGIN:]INDEX[-INDEX]=REASON` or as ID[-ID]=REASON; may be repeated",
		},
		&cli.BoolFlag{Name: "accept-erasures", Usage: "accept the log's records of erased receipts and values"},
		&cli.DurationFlag{
			Name:  "max-age",
			Value: audit.DefaultMaxAge,
			Usage: "how old the newest head may be, as a `DURATION`",
		},
		acceptPastFlag(),
		legacyFlag(),
		jsonFlag(),
	}, own...)
}

// withScope runs use with the scope that the flags give, all but its sources.
func withScope(c *cli.Context, use func(audit.Scope) error) (err error) {
	scope := audit.Scope{
		Members:        c.StringSlice("member"),
		AdmitLegacy:    c.Bool("legacy"),
		AcceptErasures: c.Bool("accept-erasures"),
		MaxAge:         c.Duration("max-age"),
	}
	if scope.Trust, err = optionalTrust(c); err != nil {
		return err
	}
	if scope.Accept, err = parseEach(c, "accept", audit.ParseAcceptance); err != nil {
		return err
	}
	tokens, err := tokensForLogs(c)
	if err != nil {
		return err
	}
	for i, location := range c.StringSlice("log") {
		remote, release, connectErr := connect(c, location, client.Options{Token: tokens[i]}, toInspect)
		if connectErr != nil {
			return connectErr
		}
		defer func() { err = finish(err, release()) }()
		scope.Logs = append(scope.Logs, remote)
	}
	return use(scope)
}

// showSources gives a scope the command's files, which are listed only once the heads are fixed.
func showSources(c *cli.Context, scope *audit.Scope) *cmdline.Progress {
	progress := cmdline.NewProgress(c).Between("working")
	scope.Progress = progress.Show
	scope.ListSources = func() []proofs.Source { return sources(c, statementfile.With(c.Args().Slice()), progress) }
	return progress
}

// tokensForLogs returns a token for each --log. One log must never be sent another's.
func tokensForLogs(c *cli.Context) ([]string, error) {
	locations := c.StringSlice("log")
	files := c.StringSlice("token-file")
	var urls []int
	for i, location := range locations {
		if location == "" {
			return nil, cmdline.Usagef(c, "--log is required")
		}
		if isURL(location) {
			urls = append(urls, i)
		}
	}
	if len(files) == 0 && len(urls) == 1 {
		files = []string{""}
	}
	if len(files) != len(urls) && len(urls) > 0 && (len(files) > 0 || os.Getenv("RLOG_TOKEN") != "") {
		return nil, cmdline.Usagef(c, "give one --token-file for each of the %d URLs, in the same order", len(urls))
	}
	tokens := make([]string, len(locations))
	for n := range min(len(files), len(urls)) {
		var err error
		if tokens[urls[n]], err = readToken(files[n]); err != nil {
			return nil, err
		}
	}
	return tokens, nil
}
