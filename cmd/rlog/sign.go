package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"rlog/internal/chainfile"
	"rlog/internal/cmdline"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/vault"
)

func signCommand() *cli.Command {
	return &cli.Command{
		Name: "sign", Usage: "turn tool calls into a chain of signed receipts", ArgsUsage: "FILE...",
		Description: "Each call is a JSON object with tool_name, tool_args and result. The receipt holds only salted\n" +
			"hashes of the last two; their values and salts go to a private file, from which rlog reveal opens\n" +
			"them. Any other member, such as booking_id, is signed as it is.\n\n" +
			"Example:\n   rlog sign --key agent.key --agent travel-bot --out receipts.jsonl calls.jsonl",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key", Usage: "the private key's `FILE`"},
			&cli.StringFlag{Name: "agent", Usage: "the agent_id, `ID`, for calls that have none (default: the public key)"},
			&cli.StringFlag{Name: "policy-id", Value: "none", Usage: "the policy_id, `ID`, for calls that have none"},
			&cli.StringFlag{Name: "out", Usage: "append to the chain in `FILE`, in place of starting a chain on stdout"},
			&cli.StringFlag{Name: "values", Usage: "append values and salts to `FILE` (default: .NAME.values beside the --out file, or else beside the key)"},
			&cli.BoolFlag{Name: "unsalted", Usage: "write plain hashes, which give away any value that can be guessed, and keep no values"},
		},
		Action: sign,
	}
}

func sign(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, -1, "key"); err != nil {
		return err
	}
	key, err := readPrivateKey(c.String("key"))
	if err != nil {
		return err
	}
	signer := receipts.NewSigner(key)
	signer.AgentID, signer.PolicyID = cmp.Or(c.String("agent"), key.Public().Public.String()), c.String("policy-id")
	out, beside, release := c.App.Writer, c.String("key"), func() error { return nil }
	if path := c.String("out"); path != "" && path != "-" {
		file, err := chainfile.Open(path, signer)
		if err != nil {
			return err
		}
		out, beside, release = file, path, file.Close
	}
	var values *vault.Writer
	if !c.Bool("unsalted") {
		if values, err = vault.OpenWriter(cmp.Or(c.String("values"), vault.Beside(beside))); err != nil {
			return errors.Join(fmt.Errorf("%w; --values names another file", err), release())
		}
		defer values.Close()
	}
	c.App.Writer = c.App.ErrWriter // The receipts have stdout to themselves.
	p, progress, verdict := newPage(c), cmdline.NewProgress(c), receipts.Holds
	calls := proofs.Items(sources(c, c.Args().Slice(), progress), nil)
	err = chainfile.Write(out, values, signer.SignAll(calls, values != nil), func(finding *receipts.Finding) {
		p.finding(finding, "")
		verdict = verdict.And(finding.Verdict)
	})
	progress.Clear()
	p.flush()
	return finish(cmdline.Verdict(verdict), errors.Join(err, release()))
}
