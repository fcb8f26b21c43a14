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
	"rlog/internal/legible"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder"
)

func approveCommand() *cli.Command {
	return &cli.Command{
		Name:      "approve",
		Usage:     "show a person the whole of an action, and sign their approval or rejection",
		ArgsUsage: "[ID | FILE]",
		Description: "With --state it lists the calls that a proxy holds, " +
			"or decides the one with the ID. A FILE is\n" +
			"a held call from --export, or any action as a JSON object. An approval serves once.\n\nExamples:\n" +
			"   rlog approve --state state\n" +
			"   rlog approve --state state --key ada.key 5c1f0a7be2d94410\n" +
			"   rlog approve --state state --key ada.key --reject \"over the limit\" 5c1f0a7be2d94410\n" +
			"   rlog approve --key ada.key --policy-version refunds-v3 --out approval.json refund.json",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "state", Usage: "the proxy's state `DIR`"},
			&cli.StringFlag{Name: "key", Usage: "the approver's private key `FILE`"},
			&cli.StringFlag{
				Name:  "approver",
				Usage: "the approver's `NAME`, which customers read (default: ask; with --yes, the public key)",
			},
			&cli.StringFlag{Name: "reject", Usage: "reject it, and tell the agent the `REASON`"},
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
				Usage: "write the decision on a FILE to the new file `RECEIPT`, in place of stdout",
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
		return cmdline.Usagef(c, "with --state the decision goes to the proxy, not to --out")
	}
	if c.Args().First() == "-" && !c.Bool("yes") {
		return cmdline.Usagef(c, "stdin is needed for the answer; put the action in a file")
	}
	if c.IsSet("reject") && strings.TrimSpace(c.String("reject")) == "" {
		return cmdline.Usagef(c, "--reject needs a reason, which the agent is told")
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
	verdict := recorder.Approved
	if c.IsSet("reject") {
		verdict = recorder.Rejected
	}
	name, agreed := askApprover(c, verdict)
	if !agreed {
		cmdline.Err(c).Linef("not %s", verdict)
		return cmdline.Verdict(findings.Fails)
	}
	approval.ApproverID = cmp.Or(name, key.Public().Public.String())
	approval.From = time.Now()
	approval.Until = approval.From.Add(c.Duration("valid-for"))
	if verdict == recorder.Rejected {
		return signRejection(c, key, approval, held)
	}
	return signApproval(c, key, approval, held)
}

func signApproval(c *cli.Context, key *receipts.PrivateKey, approval receipts.Approval, held *recorder.Held) error {
	signed, err := approval.Sign(key)
	if err != nil {
		return err
	}
	if err := putDecision(c, signed, held.Deliver); err != nil {
		return err
	}
	cmdline.Err(c).Linef("approved for one use, until %s", words.Time(approval.Until))
	return nil
}

// signRejection rejects what would have been approved.
func signRejection(c *cli.Context, key *receipts.PrivateKey, of receipts.Approval, held *recorder.Held) error {
	signed, err := of.Rejection(c.String("reject")).Sign(key)
	if err != nil {
		return err
	}
	if err := putDecision(c, signed, held.Reject); err != nil {
		return err
	}
	cmdline.Err(c).Linef("rejected")
	return nil
}

// putDecision calls deliver only with --state.
func putDecision(c *cli.Context, signed []byte, deliver func(dir string, signed []byte) error) error {
	switch out := c.String("out"); {
	case c.IsSet("state"):
		return deliver(c.String("state"), signed)
	case out != "" && out != "-":
		return disk.Create(out, append(signed, '\n'), disk.PrivateFile)
	}
	_, err := c.App.Writer.Write(append(signed, '\n'))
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
		p.Linef("Since %s, agent %q asks to call %q with:", words.Time(held.Time()),
			legible.Spell(held.AgentID()), legible.Spell(held.Tool()))
		for _, field := range held.Fields {
			p.Linef("  %q: %s", legible.Spell(field.Name), legible.Spell(string(field.Value)))
		}
	} else {
		written, _ := approval.Action.MarshalJSON() // It cannot fail.
		action, err := receipts.Canonical(written)
		if err != nil {
			return err
		}
		p.Linef("The action is:")
		indented := jsontext.Value(action)
		if err := indented.Indent(jsontext.WithIndent("  ")); err != nil {
			return err
		}
		for line := range strings.SplitSeq(legible.Spell(string(indented)), "\n") {
			p.Linef("%s", line)
		}
	}
	p.Linef("The policy is %q.", approval.PolicyVersion)
	return nil
}

// askApprover returns the person's name, if they give one, and whether they agree. A script that answers
// only "yes" gives no name.
func askApprover(c *cli.Context, verdict recorder.Verdict) (name string, agreed bool) {
	name = c.String("approver")
	if c.Bool("yes") {
		return name, true
	}
	lines := bufio.NewScanner(c.App.Reader)
	ask := func(question string) string {
		cmdline.Err(c).Linef("%s", question)
		lines.Scan()
		return strings.TrimSpace(lines.Text())
	}
	if name == "" {
		name = ask("Type your name, as customers will read it:")
		switch strings.ToLower(name) {
		case "yes":
			return "", true
		case "no", "n":
			return "", false
		}
	}
	question := "Type yes to approve it:"
	if verdict == recorder.Rejected {
		question = "Type yes to reject it:"
	}
	return name, strings.EqualFold(ask(question), "yes")
}

func listHeld(c *cli.Context) error {
	ids, err := recorder.HeldIDs(c.String("state"))
	listed := 0
	for _, id := range ids {
		if held, unreadable := recorder.ReadHeld(c.String("state"), id); unreadable == nil {
			line := fmt.Sprintf("%s  %s  %q  %s", id, words.Time(held.Time()), legible.Spell(held.Tool()),
				held.Decided(c.String("state")))
			cmdline.Out(c).Linef("%s", strings.TrimSpace(line))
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
