package main

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/receipts"
)

// changeAction returns the action of a command that changes a log's members, keys or witnesses.
func changeAction(
	arguments int, change func(*cli.Context, *client.Log) (*api.Changed, error), required ...string,
) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := cmdline.Expect(c, arguments, arguments, required...); err != nil {
			return err
		}
		return withLog(c, func(remote *client.Log) error {
			changed, err := change(c, remote)
			if err != nil {
				return err
			}
			printChange(c, changed)
			return nil
		})
	}
}

func printChange(c *cli.Context, changed *api.Changed) {
	if changed.Token != "" {
		cmdline.Out(c).Linef("%s", changed.Token)
	}
	if changed.Policy != nil {
		cmdline.Out(c).Linef("%s", changed.Policy.Describe())
	}
	if changed.Held {
		cmdline.Err(c).Linef("The change is in force. Its record enters the tree once the witnesses answer.")
	}
}

func ownerFlag() cli.Flag {
	return memberFlag("whose it is, by `NAME` (default: the holder of your token)")
}

// ownerName returns --member, or else the name of the token's holder.
func ownerName(c *cli.Context, remote *client.Log) (string, error) {
	if name := c.String("member"); name != "" {
		return name, nil
	}
	keys, err := remote.Keys(c.Context)
	if err != nil {
		return "", err
	}
	// An operator that forgets the flag must not end its own tokens in place of a member's.
	isOperator := func(m registry.Member) bool { return m.Name == keys.You && m.Kind == registry.KindOperator }
	if keys.You == "" || slices.ContainsFunc(keys.Members, isOperator) {
		return "", cmdline.Usagef(c, "--member is required")
	}
	return keys.You, nil
}

func labelFlag(of string) cli.Flag {
	return &cli.StringFlag{Name: "label", Usage: "what the " + of + " is for, as `TEXT` that list shows"}
}

// listCommand returns the subcommand that prints something of each member.
func listCommand(parent, usage string, print func(*page, registry.Member)) *cli.Command {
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
				members := slices.DeleteFunc(keys.Members,
					func(m registry.Member) bool { return c.IsSet("member") && m.Name != c.String("member") })
				if len(members) == 0 && c.IsSet("member") {
					return fmt.Errorf("the log has no member %q", c.String("member"))
				}
				return conclude(c, members, receipts.Holds, func(p *page) {
					for _, member := range members {
						print(p, member)
					}
					if parent == "member" && !c.IsSet("member") {
						p.invitations(keys.Invitations)
					}
				})
			})
		},
	}
}
