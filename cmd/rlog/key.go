package main

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/receipts"
)

func keyCommand() *cli.Command {
	return &cli.Command{Name: "key", Usage: "list, register and end members' keys", Subcommands: []*cli.Command{
		listCommand("key", "list keys, with their roles and ends", func(p *page, m registry.Member) {
			for _, key := range m.Keys {
				line := fmt.Sprint(m.Name, " ", key.Role, " ", key.Public)
				for _, end := range key.Ends {
					line += fmt.Sprint(" (", end, ")")
				}
				p.Linef("%s", line)
			}
		}),
		{
			Name: "add", Usage: "register a member's public key", ArgsUsage: "KEY",
			Description: "Example:\n   rlog key add --log log --member contoso agent.key.pub",
			Flags: logFlags(
				memberFlag("the member's `NAME`"),
				&cli.StringFlag{
					Name:  "role",
					Value: string(receipts.RoleAgent),
					Usage: "the key's `ROLE`: agent or approver",
				},
			),
			Action: changeAction(1, addKeys, "member"),
		},
		{
			Name: "retire", Usage: "end a key; what it logged before stays valid", ArgsUsage: "KEY",
			Description: "Example:\n   rlog key retire --log log --member contoso agent.key.pub",
			Flags:       logFlags(memberFlag("the member's `NAME`")),
			Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
				return retireKeys(c, remote, time.Time{})
			}, "member"),
		},
		{
			Name:      "rotate",
			Usage:     "register a new key in the old one's role, and retire the old one",
			ArgsUsage: "OLD NEW",
			Description: "Between the two it waits, " +
				"so that each running proxy can log its last receipts under OLD. A proxy\n" +
				"whose key file holds NEW goes on with that, " +
				"and any other refuses calls until it does. What rlog sign\n" +
				"has signed with OLD must be logged first.\n\n" +
				"Example:\n   rlog key rotate --log log --member contoso agent.key.pub next.key.pub",
			Flags: logFlags(memberFlag("the member's `NAME`"), &cli.DurationFlag{
				Name:  "wait",
				Value: client.RotationNotice,
				Usage: "how long to wait before OLD is retired, as a `DURATION`",
			}),
			Action: rotateKey,
		},
		{
			Name:        "revoke",
			Usage:       "end a key that may be in other hands; only what was witnessed before then stays valid",
			ArgsUsage:   "KEY",
			Description: "Example:\n   rlog key revoke --log log --member contoso --since 2026-04-25 agent.key.pub",
			Flags: logFlags(memberFlag("the member's `NAME`"),
				&cli.StringFlag{Name: "since", Usage: "the date or `TIME` from when the key is not to be trusted"}),
			Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
				since, err := timeValue(c, "since")
				if err != nil {
					return nil, err
				}
				return retireKeys(c, remote, since)
			}, "member", "since"),
		},
	}}
}

func addKeys(c *cli.Context, remote *client.Log) (*api.Changed, error) {
	var role receipts.Role
	if err := role.UnmarshalText([]byte(c.String("role"))); err != nil {
		return nil, err
	}
	keys, err := readKeys(c.Args().Slice(), role)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if c.IsSet("role") && key.Role != role {
			return nil, cmdline.Usagef(c, "the file gives key %s the role %s, not %s", key.Public, key.Role, role)
		}
	}
	changed, err := remote.AddKeys(c.Context, c.String("member"), keys)
	for i := 0; err == nil && i < len(keys); i++ {
		cmdline.Out(c).Linef("%s has the %s key %s", c.String("member"), keys[i].Role, keys[i].Public)
	}
	return changed, err
}

// retireKeys retires the keys in the first argument.
func retireKeys(c *cli.Context, remote *client.Log, compromised time.Time) (*api.Changed, error) {
	keys, err := readKeys(c.Args().Slice()[:1], "")
	if err != nil {
		return nil, err
	}
	changed, err := remote.RetireKeys(c.Context, c.String("member"),
		api.Retirement{Keys: keys, Compromised: compromised})
	if err == nil {
		cmdline.Err(c).Linef("Verifiers learn of this with rlog trust --update.")
	}
	return changed, err
}

func rotateKey(c *cli.Context) error {
	if err := cmdline.Expect(c, 2, 2, "member"); err != nil {
		return err
	}
	keys, err := readKeys(c.Args().Slice(), "")
	if err != nil {
		return err
	}
	if len(keys) != 2 {
		return cmdline.Usagef(c, "OLD and NEW are one key each")
	}
	member := c.String("member")
	return withLogInTurns(c, func(take turn) error {
		err := take(func(remote *client.Log) error {
			return remote.BeginRotation(c.Context, member, keys[0].Public, keys[1])
		})
		if err != nil {
			return err
		}
		if wait := c.Duration("wait"); wait > 0 {
			cmdline.Err(c).Linef("The new key is registered. Running proxies have %s to stop using the old one.", wait)
			time.Sleep(wait)
		}
		return take(func(remote *client.Log) error { return endRotation(c, remote, keys[0]) })
	})
}

func endRotation(c *cli.Context, remote *client.Log, old receipts.Key) error {
	changed, err := remote.RetireKeys(c.Context, c.String("member"), api.Retirement{Keys: []receipts.Key{old}})
	if err != nil {
		return fmt.Errorf("%w; the old key is not retired yet, so run this again", err)
	}
	printChange(c, changed)
	return nil
}
