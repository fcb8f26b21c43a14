package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/internal/textfile"
	"rlog/internal/words"
)

func inviteFlags(own ...cli.Flag) []cli.Flag {
	return logFlags(append([]cli.Flag{
		&cli.StringFlag{Name: "url", Usage: "the log's public `URL` (default: --log, if that is one)"},
		&cli.DurationFlag{
			Name: "expires", Value: api.DefaultInvitationLife, Usage: "how long it can be used, as a `DURATION`",
		},
		&cli.StringFlag{Name: "out", Usage: `write one invitation to ` + "`FILE`" + `, or with "-" to stdout`},
		&cli.BoolFlag{Name: "withdraw", Usage: "take back the invitations of those named"},
	}, own...)...)
}

const aboutInvitations = "Each goes into NAME.invitation, pins the log's key and witnesses, and can be used once.\n" +
	"Whoever has it can use it, so send it as you would a password. A new one replaces an unused one.\n\n"

func inviteMemberCommand() *cli.Command {
	return &cli.Command{
		Name: "invite", Usage: "invite members or auditors, who then run rlog join", ArgsUsage: "NAME...",
		Description: aboutInvitations +
			"Example:\n   rlog member invite --log log --url https://log.example contoso fabrikam",
		Flags: inviteFlags(
			&cli.BoolFlag{Name: "auditor", Usage: "as auditors, who read the log's entries and write nothing"},
			&cli.BoolFlag{Name: "operator", Usage: "as operators, who change members and witnesses over HTTP"},
			&cli.BoolFlag{
				Name:  "new-identity",
				Usage: "for a member that has no identity key, or has lost it; that one's keys and tokens then end",
			},
		),
		Action: func(c *cli.Context) error {
			kind, err := chosenKind(c)
			if err != nil {
				return err
			}
			var all []api.NewInvitation
			for _, name := range c.Args().Slice() {
				all = append(all, api.NewInvitation{Name: name, Kind: kind, NewIdentity: c.Bool("new-identity")})
			}
			return invite(c, all)
		},
	}
}

func inviteWitnessCommand() *cli.Command {
	return &cli.Command{
		Name: "invite", Usage: "invite witnesses, who then run rlog-witness join", ArgsUsage: "NAME URL [NAME URL]...",
		Description: aboutInvitations +
			"Example:\n   rlog witness invite --log log --url https://log.example w1.example https://w1.example",
		Flags: inviteFlags(optionalWitnessFlag()),
		Action: func(c *cli.Context) error {
			arguments := c.Args().Slice()
			var all []api.NewInvitation
			var addresses []string
			for len(arguments) > 0 {
				wanted := api.NewInvitation{
					Name:     arguments[0],
					Kind:     registry.KindWitness,
					Optional: c.Bool("optional"),
				}
				arguments = arguments[1:]
				if len(arguments) > 0 && isURL(arguments[0]) {
					wanted.URL = arguments[0]
					arguments = arguments[1:]
				} else if !c.Bool("withdraw") {
					return cmdline.Usagef(c, "give each witness's NAME, and then the URL at which it will serve")
				}
				all = append(all, wanted)
				addresses = append(addresses, wanted.URL)
			}
			for i := range all {
				all[i].Peers = addresses
			}
			return invite(c, all)
		},
	}
}

func invite(c *cli.Context, all []api.NewInvitation) error {
	if err := cmdline.Expect(c, 1, -1, "log"); err != nil {
		return err
	}
	if c.Bool("withdraw") {
		return withLog(c, func(remote *client.Log) error { return withdraw(c, remote, all) })
	}
	address := cmp.Or(c.String("url"), c.String("log"))
	life := c.Duration("expires")
	switch {
	case !isURL(address):
		return cmdline.Usagef(c, "give the address at which others reach the log, as in --url https://log.example")
	case life < time.Second || life > api.MaxInvitationLife:
		return cmdline.Usagef(c, "--expires is between 1s and %.0fh", api.MaxInvitationLife.Hours())
	case len(all) > 1 && c.IsSet("out"):
		return cmdline.Usagef(c, "--out takes one invitation")
	}
	return withLog(c, func(remote *client.Log) error {
		for _, wanted := range all {
			wanted.LogURL = address
			wanted.Seconds = uint32(life.Seconds())
			if err := writeInvitation(c, remote, wanted); err != nil {
				return err
			}
		}
		if all[0].Kind == registry.KindWitness {
			return nil
		}
		return warnOfAwaitedWitnesses(c, remote)
	})
}

func withdraw(c *cli.Context, remote *client.Log, all []api.NewInvitation) error {
	for _, wanted := range all {
		if _, err := remote.Withdraw(c.Context, wanted.Name, wanted.Kind); err != nil {
			return err
		}
		cmdline.Out(c).Linef("%s: withdrawn", wanted.Name)
	}
	return nil
}

var invitationOutput = outputKind{"an invitation", 4096, func(start []byte) bool {
	return bytes.Contains(start, []byte(api.InvitationFormat))
}}

func writeInvitation(c *cli.Context, remote *client.Log, wanted api.NewInvitation) error {
	var invitation *api.Invitation
	write := func(out io.Writer) error {
		changed, err := remote.Invite(c.Context, wanted)
		if err != nil {
			return err
		}
		invitation = changed.Invitation
		text, err := textfile.MarshalIndented(invitation)
		if err == nil {
			_, err = out.Write(text)
		}
		return err
	}
	// A witness's name may hold slashes.
	path := cmp.Or(c.String("out"), strings.NewReplacer("/", "_", `\`, "_").Replace(wanted.Name)+".invitation")
	if path == "-" {
		return write(c.App.Writer)
	}
	if err := invitationOutput.checkReplaceable(path); err != nil {
		return err
	}
	if err := disk.Stream(path, disk.PrivateFile, write); err != nil {
		return err
	}
	cmdline.Out(c).Linef("%s: %s", path, describeInvitation(invitation.ID, invitation.Kind, invitation.Expires))
	return nil
}

func describeInvitation(id string, kind registry.Kind, expires time.Time) string {
	return fmt.Sprintf("%s's invitation %s, until %s", kind, id, words.Time(expires))
}

func warnOfAwaitedWitnesses(c *cli.Context, remote *client.Log) error {
	keys, err := remote.Keys(c.Context)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(keys.Invitations,
		func(i registry.Invitation) bool { return i.Kind == registry.KindWitness }) {
		cmdline.Err(c).Linef("Some witnesses have still to join. " +
			"An invitation pins today's witnesses, and must be made again if one joins before it is used.")
	}
	return nil
}
