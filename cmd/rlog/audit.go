package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/audit"
	"rlog/internal/cmdline"
	"rlog/internal/durable"
	"rlog/internal/words"
)

// scopeFlags returns the flags that audit and monitor share, followed by a command's own.
func scopeFlags(own ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		&cli.StringSliceFlag{Name: "log", EnvVars: []string{"RLOG_LOG"}, Usage: "a log's directory or `URL`; repeat it for each log of the policy"},
		&cli.StringSliceFlag{Name: "token-file", Usage: "read a token from `FILE`; with several URLs, give one for each, in the same order"},
		trustFlag("your own trust directory or file, `PATH`"),
		&cli.StringSliceFlag{Name: "member", Usage: "cover only the member `NAME`; may be repeated (default: all in the trust directory)"},
		&cli.StringSliceFlag{Name: "accept", Usage: "excuse the findings about some entries, as `[ORIGIN:]INDEX[-INDEX]=REASON`; may be repeated"},
		&cli.DurationFlag{Name: "max-age", Value: audit.DefaultMaxAge, Usage: "how old the newest head may be, as a `DURATION`"},
		legacyFlag(), jsonFlag(),
	}, own...)
}

// withScope runs use with the scope that the flags give, all but its sources.
func withScope(c *cli.Context, use func(audit.Scope) error) (err error) {
	scope := audit.Scope{Members: c.StringSlice("member"), AdmitLegacy: c.Bool("legacy"), MaxAge: c.Duration("max-age")}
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
		remote, release, connectErr := connect(c, location, tokens[i], toInspect)
		if connectErr != nil {
			return connectErr
		}
		defer func() { err = finish(err, release()) }()
		scope.Logs = append(scope.Logs, remote)
	}
	return use(scope)
}

// tokensForLogs returns a token for each --log. One log must never be sent another's.
func tokensForLogs(c *cli.Context) ([]string, error) {
	locations, files := c.StringSlice("log"), c.StringSlice("token-file")
	var urls []int
	for i, location := range locations {
		if location == "" {
			return nil, cmdline.Usagef(c, "--log is required")
		} else if isURL(location) {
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

func auditCommand() *cli.Command {
	flags := scopeFlags(
		&cli.BoolFlag{Name: "kept", Usage: "read the receipts that the logs keep as well as the files"},
		&cli.StringFlag{Name: "from", Usage: "audit what was witnessed from this date or `TIME` on"},
		&cli.StringFlag{Name: "to", Usage: "audit what was witnessed up to this `TIME`, or to the end of this date"},
		&cli.DurationFlag{Name: "max-delay", Value: audit.DefaultMaxDelay, Usage: "how long after its own timestamp a receipt may first be witnessed, as a `DURATION`"},
		&cli.StringFlag{Name: "accept-before", Usage: "excuse that delay for receipts witnessed before this date or `TIME`, for a one-time import"},
		&cli.BoolFlag{Name: "accept-erasures", Usage: "accept the log's records of erased receipts in place of the receipts"},
		&cli.StringFlag{Name: "policy-version", Usage: "the `VERSION` that approvals must name"},
		&cli.StringFlag{Name: "report", Usage: "write a report for people to the file `HTML`"},
		&cli.StringFlag{Name: "csv", Usage: "write the findings to the file `CSV`"},
		&cli.StringSliceFlag{Name: "policy", Usage: "decide each recorded call again by the Cedar policy in `FILE`; repeat it for each version"},
		valuesFlag(),
	)
	return &cli.Command{
		Name: "audit", Usage: "prove that organisations have shown all their receipts", ArgsUsage: "[FILE...]",
		Description: "The receipts come from the files or, with none, from those that the log keeps. Files may also be\n" +
			"proofs, and heads that members saved.\n\n" +
			"Example:\n   rlog audit --log https://log.example --trust trust --report audit.html contoso.jsonl fabrikam.jsonl",
		Flags: flags, Action: runAudit,
	}
}

func auditOptions(c *cli.Context) (options audit.Options, err error) {
	options = audit.Options{
		Kept: c.Bool("kept"), AcceptErasures: c.Bool("accept-erasures"), MaxDelay: c.Duration("max-delay"), PolicyVersion: c.String("policy-version"),
		Command: words.Shell(cmdline.Arguments(c)),
	}
	if !slices.ContainsFunc(cmdline.Arguments(c), func(arg string) bool { return arg == "--log" || strings.HasPrefix(arg, "--log=") }) {
		options.Command = "RLOG_LOG=" + words.Shell(c.StringSlice("log")) + " " + options.Command
	}
	for name, value := range map[string]*time.Time{"from": &options.From, "to": &options.To, "accept-before": &options.AcceptBefore} {
		if *value, err = timeValue(c, name); err != nil {
			return options, err
		}
	}
	if len(c.String("to")) == len(time.DateOnly) {
		options.To = options.To.AddDate(0, 0, 1).Add(-time.Second)
	}
	inspector, err := callInspector(c)
	if err != nil {
		return options, err
	}
	options.Inspectors = []audit.Inspector{inspector}
	return options, errors.Join(checkOwnFile(c.String("report"), `content="rlog audit"`), checkOwnFile(c.String("csv"), "code,verdict,"))
}

func runAudit(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, -1, "log", "trust"); err != nil {
		return err
	}
	options, err := auditOptions(c)
	if err != nil {
		return err
	}
	return withScope(c, func(scope audit.Scope) error {
		progress := cmdline.NewProgress(c).Between("working")
		scope.Sources, scope.Progress = sources(c, c.Args().Slice(), progress), progress.Show
		options.Scope = scope
		report, err := audit.Run(c.Context, options)
		if progress.Clear(); err != nil {
			return err
		}
		err = errors.Join(writeIfNamed(c.String("report"), report.WriteHTML), writeIfNamed(c.String("csv"), report.WriteCSV))
		return finish(conclude(c, report, report.Verdict, func(p *page) { p.audit(report) }), err)
	})
}

// checkOwnFile refuses to write over a file unless marker, near its start, shows that rlog wrote it.
func checkOwnFile(path, marker string) error {
	file, err := os.Open(path)
	if err != nil {
		return checkDirOf(path)
	}
	defer file.Close()
	if start, err := io.ReadAll(io.LimitReader(file, 64<<10)); err != nil || (len(start) > 0 && !bytes.Contains(start, []byte(marker))) {
		return fmt.Errorf("%s exists and is not an earlier report, so it is left as it is; name another file", path)
	}
	return nil
}

// checkDirOf notices a missing directory before the work is done, and not when its result is written.
func checkDirOf(path string) error {
	if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: there is no directory %s; make it first", path, filepath.Dir(path))
	}
	return nil
}

func writeIfNamed(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	return durable.Stream(path, durable.PrivateFile, func(file io.Writer) error {
		buffered := bufio.NewWriterSize(file, 64<<10)
		return errors.Join(write(buffered), buffered.Flush())
	})
}

func (p *page) audit(report *audit.Report) {
	p.outcome(&report.Outcome)
	for _, m := range report.Members {
		erased := ""
		if m.Erased > 0 {
			erased = words.Number(m.Erased) + " erased, "
		}
		p.Linef("%s: %s logged, %s shown, %s%s not shown, %s never logged, %s: %s", m.Name, words.Number(m.Logged), words.Number(m.Shown), erased,
			words.Number(m.NotShown), words.Number(m.NeverLogged), words.Count(len(m.Chains), "new chain"), strings.ToLower(verdictWords[m.Verdict]))
	}
	for _, what := range report.Proved {
		p.Linef("proved: %s", what)
	}
	p.notChecked(report.NotChecked)
	p.verdict(report.Verdict)
}

func (p *page) outcome(outcome *audit.Outcome) {
	for _, l := range outcome.Logs {
		if l.Head == nil {
			continue
		}
		answered := 0
		for _, witness := range l.Witnesses {
			if witness.Silent == "" {
				answered++
			}
		}
		line := fmt.Sprintf("%s: %s judged of %s", l.Origin, words.Count(l.End-min(l.First, l.End), "entry"), words.Number(l.Head.Size))
		if !l.Head.FreshAsOf.IsZero() {
			line += fmt.Sprintf(", fresh as of %s; %d of %d witnesses answered", words.Time(l.Head.FreshAsOf), answered, len(l.Witnesses))
		}
		p.Linef("%s", line)
	}
	for _, finding := range outcome.Findings {
		p.finding(&finding.Finding, findingDetails(finding))
	}
	for _, finding := range outcome.Accepted {
		p.Linef("accepted (%s): %s: %s%s", finding.Reason, finding.Code, finding.Message, findingDetails(finding))
	}
}

func findingDetails(f *audit.Finding) string {
	var details []string
	if f.Member != "" {
		details = append(details, f.Member)
	}
	if f.Count > 1 {
		details = append(details, words.Number(f.Count)+" in all")
	}
	if len(f.Indexes) > 0 {
		details = append(details, fmt.Sprintf("index %s of %s", f.Indexes.Brief(), f.Log))
	} else if f.Log != "" {
		details = append(details, f.Log)
	}
	if !f.Witnessed.IsZero() {
		details = append(details, "witnessed "+words.Time(f.Witnessed))
	}
	if len(details) == 0 {
		return ""
	}
	return " [" + strings.Join(details, "; ") + "]"
}
