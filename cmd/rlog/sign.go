package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/disk/chainfile"
	"rlog/internal/disk/linefile"
	"rlog/internal/disk/stream"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

func signCommand() *cli.Command {
	return &cli.Command{
		Name: "sign", Usage: "turn tool calls into a chain of signed receipts", ArgsUsage: "FILE...",
		Description: "Each call is a JSON object with tool_name, " +
			"tool_args and result. The receipt holds only salted\n" +
			"hashes of the last two; their values and salts go to a private file, from which rlog reveal opens\n" +
			"them. Any other member, such as booking_id, is signed in the clear, for all who get the receipt\n" +
			"to read. A call that failed has error in place of result, and that is salted too.\n\n" +
			"With --out, a run that was stopped goes on where it was when you give it the same calls again.\n" +
			"A pipe is signed as its lines come.\n\n" +
			"Example:\n   rlog sign --key agent.key --agent travel-bot --out receipts.jsonl calls.jsonl",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key", Usage: "the private key's `FILE`"},
			&cli.StringFlag{
				Name:  "agent",
				Usage: "the agent_id, `ID`, for calls that have none (default: the public key)",
			},
			&cli.StringFlag{Name: "policy-id", Value: "none", Usage: "the policy_id, `ID`, for calls that have none"},
			&cli.StringFlag{
				Name:  "out",
				Usage: "append to the chain in `FILE`, in place of starting a chain on stdout",
			},
			&cli.StringFlag{
				Name: "values",
				Usage: "append values and salts to `FILE` (default: " +
					".NAME.values beside the --out file, or else beside the key)",
			},
			&cli.StringSliceFlag{
				Name:      "clear",
				KeepSpace: true,
				Usage:     "sign the member `NAME` in the clear even if it looks too large or secret; may be repeated",
			},
			&cli.BoolFlag{
				Name:  "unsalted",
				Usage: "write plain hashes, which give away any value that can be guessed, and keep no values",
			},
		},
		Action: sign,
	}
}

func sign(c *cli.Context) (err error) {
	if err := cmdline.Expect(c, 1, -1, "key"); err != nil {
		return err
	}
	key, err := readPrivateKey(c.String("key"))
	if err != nil {
		return err
	}
	job := &chainfile.Job{Signer: receipts.NewSigner(key), Out: c.App.Writer, Clear: c.StringSlice("clear")}
	job.Signer.AgentID = cmp.Or(c.String("agent"), key.Public().Public.String())
	job.Signer.PolicyID = c.String("policy-id")
	c.App.Writer = c.App.ErrWriter // The receipts have stdout to themselves.
	beside := c.String("key")
	if path := c.String("out"); path != "" && path != "-" {
		job.Chain, err = openChain(c, path, job.Signer)
		if err != nil {
			return err
		}
		defer func() { err = finish(err, job.Chain.Close()) }()
		beside = path
	}
	if !c.Bool("unsalted") {
		job.ValuesPath = cmp.Or(c.String("values"), vault.Beside(beside))
		notice := noticeWait(c, job.ValuesPath)
		job.Values, err = vault.OpenWriter(job.ValuesPath)
		notice.Stop()
		if err != nil {
			return fmt.Errorf("%w; --values names another file", err)
		}
		defer job.Values.Close()
	}
	return runSigning(c, job)
}

// noticeWait says what the command is waiting for, unless the timer is stopped soon.
func noticeWait(c *cli.Context, path string) *time.Timer {
	return time.AfterFunc(time.Second, func() {
		cmdline.Err(c).Linef("Waiting for the proxy or other command that is writing to %s.", path)
	})
}

func openChain(c *cli.Context, path string, signer *receipts.Signer) (*chainfile.File, error) {
	notice := noticeWait(c, path)
	chain, err := chainfile.Open(path, signer, chainfile.Options{Wait: true})
	notice.Stop()
	if err != nil {
		return nil, err
	}
	if former, changed := chain.FormerKey(); changed {
		cmdline.Err(c).Linef("The chain in %s passes from the key %s to %s. It verifies if both are one member's.",
			path, former, signer.Key().Public().Public)
	}
	return chain, nil
}

func runSigning(c *cli.Context, job *chainfile.Job) error {
	ctx, stop := cmdline.UntilSignal(c.Context)
	defer stop()
	progress := cmdline.NewProgress(c)
	calls := liveSources(c, progress)
	if missing := unopenable(calls); len(missing) > 0 { // Sign none, so that the corrected command signs each once.
		calls = missing
	}
	for i := range calls {
		calls[i].Reading.Calls = true
	}
	job.Input = stream.Open(ctx, calls)
	defer job.Input.Close()
	p := newPage(c)
	job.Report = func(found []*findings.Finding) {
		for _, finding := range found {
			if finding.Code == chainfile.CodeInTheClear {
				finding.Hint = "move it into tool_args or result, where it is salted, or name it with --clear"
			}
		}
		p.findings(found)
		p.buffer.Flush() // cmdline.Run notices a failure.
	}
	job.InTheClear = func(names []string) {
		for i, name := range names {
			names[i] = findings.Clip(name)
		}
		cmdline.Err(c).Linef("In the clear, for all who get a receipt: %s", strings.Join(names, ", "))
	}
	tally, err := job.Run()
	progress.Clear()
	if tally.Resumed > 0 {
		p.Linef("Passed over %s that an earlier run had signed.", words.Count(tally.Resumed, "call"))
	}
	if err == nil && tally.Verdict == findings.Fails && tally.Signed > 0 {
		p.Linef("Signed %s. Correct the rest, and sign only those.", words.Count(tally.Signed, "call"))
	}
	p.flush()
	if err != nil {
		return stoppedSigning(err, tally)
	}
	return cmdline.Verdict(tally.Verdict)
}

func unopenable(sources []proofs.Source) (failing []proofs.Source) {
	for _, source := range sources {
		if source.Reading.Live {
			continue
		}
		file, err := source.Open()
		if err != nil {
			failing = append(failing, source)
			continue
		}
		file.Close()
	}
	return failing
}

// stoppedSigning adds to an error what is done, and how to go on.
func stoppedSigning(err error, tally chainfile.Tally) error {
	done := "this run signed no call"
	if tally.Signed > 0 {
		done = fmt.Sprintf("this run signed %s, up to %s", words.Count(tally.Signed, "call"), tally.Last)
	}
	switch {
	case errors.Is(err, chainfile.ErrOtherInput), errors.Is(err, linefile.ErrChanged):
		return fmt.Errorf("%w (%s)", err, done)
	case tally.Resumable:
		return fmt.Errorf("%w; %s; run this again with the same calls, and it signs only the rest", err, done)
	}
	return fmt.Errorf("%w; %s; sign only the calls that follow", err, done)
}
