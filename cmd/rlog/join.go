package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/api/registry"
	"rlog/internal/cmdline"
	"rlog/internal/profile"
	"rlog/internal/words"
	"rlog/proofs"
)

func joinCommand() *cli.Command {
	return &cli.Command{
		Name: "join", Usage: "accept an invitation to a log: make keys, and save a profile", ArgsUsage: "INVITATION",
		Description: "The keys are made here, and only their public halves are sent. Later commands take the log,\n" +
			"the token, the trust and the agent's key from the profile, unless a flag or variable says otherwise.\n\n" +
			"Example:\n   rlog join contoso.invitation",
		Flags: []cli.Flag{
			profileFlag("save the profile in `DIR` (default: rlog/profile in your configuration directory)"),
			&cli.StringFlag{
				Name:  "identity",
				Usage: "take the key in `FILE`, or ssh-agent:FINGERPRINT, as the identity key, and make none",
			},
			&cli.BoolFlag{Name: "no-identity", Usage: "have no identity key, so that verifiers pin each key"},
		},
		Action: join,
	}
}

func join(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, 1); err != nil {
		return err
	}
	dir, err := profile.DefaultDir()
	if (err != nil && c.String("profile") == "") || c.String("profile") == noProfile {
		return cmdline.Usagef(c, "name a directory for the profile with --profile")
	}
	options := profile.JoinOptions{NoIdentity: c.Bool("no-identity")}
	options.Identity, err = identityKey(c)
	if err != nil {
		return err
	}
	if options.NoIdentity && options.Identity != nil {
		return cmdline.Usagef(c, "give --identity or --no-identity, not both")
	}
	invitation, err := cmdline.ParseFile(c, c.Args().First(), api.MaxInvitationSize, api.ParseInvitation)
	if err != nil {
		return err
	}
	p, trust, err := profile.Join(c.Context, cmp.Or(c.String("profile"), dir), invitation, options)
	if err != nil {
		return err
	}
	printJoined(c, p, trust)
	if invitation.NewIdentity {
		cmdline.Err(c).Linef("Your earlier keys are listed on the log's word. Check that each one above is yours.")
	}
	return nil
}

func printJoined(c *cli.Context, p *profile.Profile, trust *proofs.Trust) {
	cmdline.Out(c).Linef("%s has joined %s as %s, and pins:", p.Name, p.Log, withArticle(p.Kind))
	for _, line := range trust.Describe() {
		cmdline.Out(c).Linef("%s", line)
	}
	hints := cmdline.Err(c)
	hints.Linef("The profile is in %s.", p.Dir)
	if c.String("profile") != "" {
		hints.Linef("Later commands find it with --profile, or with RLOG_PROFILE.")
	}
	if path := p.Find(profile.IdentityKey); path != "" {
		hints.Linef("One step is left. Whoever reads your identity key can make keys in your name, so move it offline:")
		hints.Linef("  mv %s /path/to/a/usb/stick/", words.Shell([]string{path}))
		hints.Linef("Keep a second copy. Only rlog key needs it, as in: rlog key rotate --identity FILE")
	}
	if p.Kind != registry.KindMember {
		hints.Linef("The members' keys are the log's own word. Confirm them with their holders by another channel.")
	}
}

func withArticle(kind registry.Kind) string {
	if kind == registry.KindMember {
		return "a member"
	}
	return "an " + string(kind)
}
