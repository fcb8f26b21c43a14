package main

import (
	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/proofs"
)

func affirmCommand() *cli.Command {
	return &cli.Command{
		Name: "affirm", Usage: "have the identity key sign that no other key has ended, as of now",
		Description: "On that word, rlog trust --update advances the date of a trust file.\n\n" +
			"Example:\n   rlog key affirm --log https://log.example --member contoso --identity identity.key --public",
		Flags: keyFlags(
			&cli.BoolFlag{
				Name:  "public",
				Usage: "let anyone fetch the member's grants, ends and this word (default: as the last one chose)",
			},
		),
		Action: affirm,
	}
}

func affirm(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0, "identity"); err != nil {
		return err
	}
	return withLog(c, func(remote *client.Log) error {
		editor, err := keyEditor(c, remote)
		if err != nil {
			return err
		}
		member := editor.Member
		identity, err := remote.Identity(c.Context, member)
		if err != nil {
			return err
		}
		change := proofs.KeyChange{Act: proofs.ActAffirm, Public: identity.Public}
		if c.IsSet("public") {
			change.Public = c.Bool("public")
		}
		if err := remote.ChangeKeys(c.Context, member, editor.Identity, change, ""); err != nil {
			return err
		}
		readers := "holders of a token"
		if change.Public {
			readers = "anyone"
		}
		cmdline.Out(c).Linef("%s has affirmed its keys; %s may fetch that with rlog trust --update", member, readers)
		followOwnKeys(c, editor)
		return nil
	})
}
