package main

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/profile"
	"rlog/receipts"
)

func rotateKeyCommand() *cli.Command {
	return &cli.Command{
		Name:      "rotate",
		Usage:     "add a new key in the old one's role, and retire the old one",
		ArgsUsage: "[OLD NEW]",
		Description: "Between the two it waits, so that each running proxy can log its last receipts under OLD. A proxy\n" +
			"whose key file holds NEW goes on with that, and any other refuses calls until it does. What rlog sign\n" +
			"has signed with OLD must be logged first. With no keys, it replaces the agent key of your profile.\n\n" +
			"Example:\n   rlog key rotate --log log --member contoso agent.key.pub next.key.pub",
		Flags: keyFlags(labelFlag("new key"), &cli.DurationFlag{
			Name:  "wait",
			Value: client.RotationNotice,
			Usage: "how long to wait before OLD is retired, as a `DURATION`",
		}),
		Action: rotateKey,
	}
}

func rotateKey(c *cli.Context) error {
	begin := beginNamedRotation
	if c.NArg() == 0 && activeProfile(c) != nil {
		begin = beginProfileRotation
	} else if err := cmdline.Expect(c, 2, 2); err != nil {
		return err
	}
	return withLogInTurns(c, func(take turn) error {
		var editor client.KeyEditor
		var old []receipts.Key
		err := take(func(remote *client.Log) (err error) {
			editor, err = keyEditor(c, remote)
			if err == nil {
				old, err = begin(c, editor)
			}
			if err == nil && len(old) == 0 {
				followOwnKeys(c, editor)
			}
			return err
		})
		if err != nil || len(old) == 0 {
			return err
		}
		if wait := c.Duration("wait"); wait > 0 {
			cmdline.Err(c).Linef("The new key is registered. Running proxies have %s to stop using the old one.", wait)
			time.Sleep(wait)
		}
		err = take(func(remote *client.Log) error {
			editor.Log = remote
			changed, err := editor.End(c.Context, old, time.Time{})
			if err == nil {
				printChange(c, changed)
				followOwnKeys(c, editor)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%w; the old key is not retired yet, so give it to rlog key retire: %s", err,
				old[0].Public)
		}
		return nil
	})
}

// beginNamedRotation adds NEW, and returns the key that is to be retired.
func beginNamedRotation(c *cli.Context, editor client.KeyEditor) ([]receipts.Key, error) {
	old, err := readKeys(c.Args().Slice()[:1], "")
	if err != nil {
		return nil, err
	}
	next, err := readNewKeys(c, editor, c.Args().Get(1))
	if err != nil {
		return nil, err
	}
	if len(old) != 1 || len(next) != 1 {
		return nil, cmdline.Usagef(c, "OLD and NEW are one key each")
	}
	if err := editor.BeginRotation(c.Context, old[0].Public, next[0], c.String("label")); err != nil {
		return nil, err
	}
	if p := activeProfile(c); p != nil {
		if agent, err := p.Key(profile.AgentKey); err == nil && agent.Public().Public == old[0].Public {
			cmdline.Err(c).Linef("OLD is your profile's agent key. Put the private file of NEW in its place, %s.",
				p.Path(profile.AgentKey))
		}
	}
	return old, nil
}

// nextAgentKey holds a profile's new key until the log has it, so that no failure loses a key that counts.
const nextAgentKey profile.File = "agent.next.key"

// beginProfileRotation puts a new key in the place of the profile's agent key. One that has ended needs no retiring.
func beginProfileRotation(c *cli.Context, editor client.KeyEditor) ([]receipts.Key, error) {
	p := activeProfile(c)
	present, err := p.Key(profile.AgentKey)
	if err != nil {
		return nil, err
	}
	old, err := editor.Find(c.Context, present.Public().Public)
	if err != nil {
		return nil, err
	}
	next, err := p.MakeKey(nextAgentKey)
	if err != nil {
		return nil, err
	}
	var toRetire []receipts.Key
	if old != nil && len(old.Ends) > 0 {
		err = editor.Add(c.Context, client.NewKey{Private: next}, receipts.RoleAgent, c.String("label"))
	} else {
		toRetire = append(toRetire, present.Public())
		err = editor.BeginRotation(c.Context, present.Public().Public, client.NewKey{Private: next}, c.String("label"))
	}
	if err != nil {
		return nil, err
	}
	if err := p.MoveKey(nextAgentKey, profile.AgentKey); err != nil {
		return nil, err
	}
	cmdline.Out(c).
		Linef("%s has the agent key %s, in %s", editor.Member, next.Public().Public, p.Path(profile.AgentKey))
	return toRetire, nil
}
