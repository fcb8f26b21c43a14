package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder"
)

func approveCommand() *cli.Command {
	return &cli.Command{
		Name:      "approve",
		Usage:     "show a person the whole of an action, and sign their approval of it",
		ArgsUsage: "[ID | FILE]",
		Description: "With --state it lists the calls that a proxy holds, " +
			"or approves the one with the ID. A FILE is\n" +
			"a held call from --export, or any action as a JSON object. An approval serves once.\n\nExamples:\n" +
			"   rlog approve --state state\n" +
			"   rlog approve --state state --key ada.key 5c1f0a7be2d94410\n" +
			"   rlog approve --key ada.key --policy-version refunds-v3 --out approval.json refund.json",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "state", Usage: "the proxy's state `DIR`"},
			&cli.StringFlag{Name: "key", Usage: "the approver's private key `FILE`"},
			&cli.StringFlag{Name: "approver", Usage: "the approver_id, `ID` (default: the public key)"},
			&cli.StringFlag{
				Name:  "policy-version",
				Usage: "the `VERSION` of the policy under which an action in a FILE is approved",
			},
			&cli.DurationFlag{
				Name:  "valid-for",
				Value: 15 * time.Minute,
				Usage: "how long the approval can be used, as a `DURATION`",
			},
			&cli.StringFlag{
				Name:  "out",
				Usage: "write the approval of a FILE to the new file `APPROVAL`, in place of stdout",
			},
			&cli.BoolFlag{
				Name:  "export",
				Usage: "with --state, print the held call and its values for an approver on another machine",
			},
			&cli.BoolFlag{Name: "yes", Usage: "sign without asking"},
		},
		Action: approve,
	}
}

func approve(c *cli.Context) error {
	if c.Bool("export") {
		return exportHeld(c)
	}
	if c.IsSet("state") && !c.Args().Present() {
		return listHeld(c)
	}
	if err := cmdline.Expect(c, 1, 1, "key"); err != nil {
		return err
	}
	if c.Duration("valid-for") < time.Second {
		return cmdline.Usagef(c, "--valid-for must be a second or more")
	}
	if c.IsSet("state") && c.IsSet("out") {
		return cmdline.Usagef(c, "with --state the approval goes to the proxy, not to --out")
	}
	if c.Args().First() == "-" && !c.Bool("yes") {
		return cmdline.Usagef(c, "stdin is needed for the answer; put the action in a file")
	}
	key, err := readPrivateKey(c.String("key"))
	if err != nil {
		return err
	}
	approval, held, err := readApprovable(c)
	if err != nil {
		return err
	}
	if err := showApproval(cmdline.Err(c), approval, held); err != nil {
		return err
	}
	if !c.Bool("yes") && !confirmed(c) {
		cmdline.Err(c).Linef("not approved")
		return cmdline.Verdict(findings.Fails)
	}
	approval.ApproverID = cmp.Or(c.String("approver"), key.Public().Public.String())
	approval.From = time.Now()
	approval.Until = approval.From.Add(c.Duration("valid-for"))
	signed, err := approval.Sign(key)
	switch out := c.String("out"); {
	case err != nil:
	case c.IsSet("state"):
		err = held.Deliver(c.String("state"), signed)
	case out != "" && out != "-":
		err = disk.Create(out, append(signed, '\n'), disk.PrivateFile)
	default:
		_, err = c.App.Writer.Write(append(signed, '\n'))
	}
	if err == nil {
		cmdline.Err(c).Linef("approved for one use, until %s", words.Time(approval.Until))
	}
	return err
}

// readApprovable returns what is to be signed, and the held call if that is what it is for.
func readApprovable(c *cli.Context) (approval receipts.Approval, held *recorder.Held, err error) {
	name := c.Args().First()
	if c.IsSet("state") {
		held, err = recorder.ReadHeld(c.String("state"), name)
	} else {
		var text []byte
		if text, err = readWhole(c, name, proofs.MaxFileSize); err != nil {
			return approval, nil, err
		}
		if text = receipts.DecodeBytes(text); isDisclosure(text) {
			held, err = recorder.ParseHeld(text)
		} else {
			approval.Action, err = receipts.ParseObject(text)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}
	approval.PolicyVersion = c.String("policy-version")
	switch {
	case err != nil:
		return approval, nil, err
	case held == nil:
		return approval, nil, cmdline.Expect(c, 1, 1, "policy-version")
	case c.IsSet("policy-version") && approval.PolicyVersion != held.PolicyDigest():
		return approval, nil, fmt.Errorf("the call was held under the policy %s", held.PolicyDigest())
	}
	return held.Approval(), held, nil
}

func isDisclosure(text []byte) bool {
	kind, isDocument := proofs.Sniff(text)
	return isDocument && kind == proofs.KindDisclosure
}

func exportHeld(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, 1, "state"); err != nil {
		return err
	}
	held, err := recorder.ReadHeld(c.String("state"), c.Args().First())
	if err != nil {
		return err
	}
	text, err := held.Export()
	if err != nil {
		return err
	}
	return writeProof(c, cmp.Or(c.String("out"), "-"), text)
}

func showApproval(p cmdline.Printer, approval receipts.Approval, held *recorder.Held) error {
	if held != nil {
		p.Linef("Since %s, agent %q asks to call %q with:", words.Time(held.Time()), held.AgentID(), held.Tool())
		for _, field := range held.Fields {
			p.Linef("  %q: %s", field.Name, field.Value)
		}
	} else {
		written, _ := approval.Action.MarshalJSON() // It cannot fail.
		action, err := receipts.Canonical(written)
		if err != nil {
			return err
		}
		p.Linef("The action is:")
		if err := cmdline.PrintJSON(p, jsontext.Value(action)); err != nil {
			return err
		}
	}
	p.Linef("The policy is %q.", approval.PolicyVersion)
	return nil
}

func confirmed(c *cli.Context) bool {
	cmdline.Err(c).Linef("Type yes to approve it:")
	answer := bufio.NewScanner(c.App.Reader)
	return answer.Scan() && strings.EqualFold(strings.TrimSpace(answer.Text()), "yes")
}

func listHeld(c *cli.Context) error {
	ids, err := recorder.HeldIDs(c.String("state"))
	listed := 0
	for _, id := range ids {
		if held, unreadable := recorder.ReadHeld(c.String("state"), id); unreadable == nil {
			cmdline.Out(c).Linef("%s  %s  %q", id, words.Time(held.Time()), held.Tool())
			listed++
		} else if !errors.Is(unreadable, fs.ErrNotExist) {
			err = errors.Join(err, unreadable)
		}
	}
	if err == nil && listed == 0 {
		cmdline.Err(c).Linef("no call is held")
	}
	return err
}
