package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
)

// changeAction returns the action of a command that changes a log's members, keys or witnesses.
func changeAction(arguments int, change func(*cli.Context, *client.Log) (*api.Changed, error), required ...string) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := cmdline.Expect(c, arguments, arguments, required...); err != nil {
			return err
		}
		return withLog(c, func(remote *client.Log) error {
			changed, err := change(c, remote)
			if err != nil {
				return err
			}
			if changed.Token != "" {
				cmdline.Out(c).Linef("%s", changed.Token)
			}
			if changed.Policy != nil {
				cmdline.Out(c).Linef("%s", changed.Policy.Describe())
			}
			if changed.Held {
				cmdline.Err(c).Linef("The change is in force. Its record enters the tree once the witnesses answer.")
			}
			return nil
		})
	}
}

func memberFlag(usage string) cli.Flag { return &cli.StringFlag{Name: "member", Usage: usage} }

func memberCommand() *cli.Command {
	return &cli.Command{Name: "member", Usage: "add members and auditors, and name a member's auditors", Subcommands: []*cli.Command{
		listCommand("member", "list members, with their auditors, retention and holds", (*page).member),
		{
			Name: "add", Usage: "add a member, and print its token", ArgsUsage: "NAME",
			Description: "The token is shown only this once.\n\nExample:\n   rlog member add --log log contoso > contoso.token",
			Flags: logFlags(
				&cli.BoolFlag{Name: "auditor", Usage: "a token that reads the log's entries, and writes nothing"},
				&cli.BoolFlag{Name: "operator", Usage: "a token that changes members, keys and witnesses over HTTP"},
				&cli.BoolFlag{Name: "monitor", Usage: "let the member read the log's entries, which show when each key signs"},
			),
			Action: changeAction(1, addMember),
		},
		{
			Name: "grant", Usage: "let an auditor read a member's kept receipts", ArgsUsage: "AUDITOR",
			Description: "It takes the member's own token.\n\nExample:\n   rlog member grant --log https://log.example --member contoso fabrikam-audit",
			Flags:       logFlags(memberFlag("the member's `NAME`"), &cli.BoolFlag{Name: "revoke", Usage: "take the grant back"}),
			Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
				return remote.SetGrant(c.Context, c.String("member"), c.Args().First(), !c.Bool("revoke"))
			}, "member"),
		},
	}}
}

// listCommand returns the subcommand that prints something of each member.
func listCommand(parent, usage string, print func(*page, proofs.Member)) *cli.Command {
	return &cli.Command{
		Name: "list", Usage: usage, Description: "Example:\n   rlog " + parent + " list --log log",
		Flags: logFlags(memberFlag("only the member `NAME`"), jsonFlag()),
		Action: func(c *cli.Context) error {
			if err := cmdline.Expect(c, 0, 0); err != nil {
				return err
			}
			return withLog(c, func(remote *client.Log) error {
				keys, err := remote.Keys(c.Context)
				if err != nil {
					return err
				}
				members := slices.DeleteFunc(keys.Members, func(m proofs.Member) bool { return c.IsSet("member") && m.Name != c.String("member") })
				if len(members) == 0 && c.IsSet("member") {
					return fmt.Errorf("the log has no member %q", c.String("member"))
				}
				return conclude(c, members, receipts.Holds, func(p *page) {
					for _, member := range members {
						print(p, member)
					}
				})
			})
		},
	}
}

func (p *page) member(m proofs.Member) {
	parts := []string{string(m.Kind)}
	if m.Kind == proofs.KindMember {
		parts = append(parts, words.Count(len(m.Keys), "key"))
	}
	if m.Monitor {
		parts = append(parts, "may monitor")
	}
	for _, auditor := range m.Auditors {
		parts = append(parts, "audited by "+auditor)
	}
	if m.RetentionDays > 0 {
		parts = append(parts, "retained for "+words.Count(int(m.RetentionDays), "day"))
	}
	for _, hold := range m.Holds {
		parts = append(parts, "hold "+hold.Name)
	}
	p.Linef("%s: %s", m.Name, strings.Join(parts, ", "))
}

func addMember(c *cli.Context, remote *client.Log) (*api.Changed, error) {
	member := api.NewMember{Name: c.Args().First(), Monitor: c.Bool("monitor")}
	switch {
	case c.Bool("auditor") && c.Bool("operator"):
		return nil, cmdline.Usagef(c, "a token is an auditor's or an operator's, not both")
	case c.Bool("auditor"):
		member.Kind = proofs.KindAuditor
	case c.Bool("operator"):
		member.Kind = proofs.KindOperator
	}
	return remote.AddMember(c.Context, member)
}

func sealCommand() *cli.Command {
	return &cli.Command{
		Name: "seal", Usage: "make a log take no more receipts, for good", ArgsUsage: "ORIGIN",
		Description: "This is how a log changes its key: a new log takes over, and one policy lists both.\n" +
			"ORIGIN is that of the log to seal, as a guard against sealing the wrong one.\n\n" +
			"Example:\n   rlog seal --log log --successor new.vkey example.com/receipts",
		Flags: logFlags(&cli.StringFlag{Name: "successor", Usage: "the `VKEY` of the log that takes over"}),
		Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
			if info, err := remote.Info(c.Context); err != nil {
				return nil, err
			} else if info.Origin != c.Args().First() {
				return nil, cmdline.Usagef(c, "--log is %q, not %q", info.Origin, c.Args().First())
			}
			successor, err := cmdline.VKey(c, c.String("successor"))
			if err != nil {
				return nil, err
			}
			return remote.Seal(c.Context, api.Seal{Successor: successor})
		}),
	}
}

// timeValue reads a flag that holds an instant, or a date for its first instant in UTC.
func timeValue(c *cli.Context, name string) (time.Time, error) {
	if !c.IsSet(name) {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, c.String(name)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, cmdline.Usagef(c, "--%s must be a date such as 2026-04-25, or a time with its zone such as 2026-04-25T14:30:00Z", name)
}
