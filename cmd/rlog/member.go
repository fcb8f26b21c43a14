package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/words"
)

func memberCommand() *cli.Command {
	return &cli.Command{
		Name:  "member",
		Usage: "invite, add and end members and auditors, and set what they may do",
		Subcommands: []*cli.Command{
			listCommand("member", "list members, with their rights, auditors, retention and holds", (*page).member),
			inviteMemberCommand(),
			{
				Name: "add", Usage: "add a member, and hand out its token", ArgsUsage: "NAME",
				Description: "The token is given only this once.\n\n" +
					"Example:\n   rlog member add --log log --out contoso.token contoso",
				Flags: logFlags(
					&cli.BoolFlag{Name: "auditor", Usage: "a token that reads the log's entries, and writes nothing"},
					&cli.BoolFlag{
						Name:  "operator",
						Usage: "a token that changes members, keys and witnesses over HTTP",
					},
					&cli.BoolFlag{Name: "monitor", Usage: "does nothing, since every member may monitor", Hidden: true},
					tokenOutFlag(),
				),
				Action: tokenAction(1, addMember),
			},
			{
				Name: "grant", Usage: "let an auditor read a member's kept receipts", ArgsUsage: "AUDITOR",
				Description: "It takes the member's own token.\n\nExample:\n" +
					"   rlog member grant --log https://log.example --member contoso fabrikam-audit",
				Flags:  logFlags(ownerFlag(), &cli.BoolFlag{Name: "revoke", Usage: "take the grant back"}),
				Action: changeAction(1, grantAuditor),
			},
			{
				Name:      "rights",
				Usage:     "give a member, auditor or operator a right, or take one",
				ArgsUsage: "NAME",
				Description: "The rights are add (log receipts), keep (have the log keep whole ones), audit (read all of\n" +
					"the log's records) and operate (administer the log).\n\n" +
					"Example:\n   rlog member rights --log log --deny keep contoso",
				Flags: logFlags(&cli.StringSliceFlag{Name: "allow", Usage: "give the `RIGHT`; may be repeated"},
					&cli.StringSliceFlag{Name: "deny", Usage: "take the `RIGHT`; may be repeated"}),
				Action: changeAction(1, changeRights),
			},
			{
				Name:      "end",
				Usage:     "end a membership for good; what was logged stays valid",
				ArgsUsage: "NAME",
				Description: "All its keys and tokens end, and its name cannot be used again. To stop a member for a\n" +
					"while, take its right to add.\n\nExample:\n   rlog member end --log log contoso",
				Flags: logFlags(),
				Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
					return remote.EndMember(c.Context, c.Args().First())
				}),
			},
		},
	}
}

func chosenKind(c *cli.Context) (registry.Kind, error) {
	switch {
	case c.Bool("auditor") && c.Bool("operator"):
		return "", cmdline.Usagef(c, "a token is an auditor's or an operator's, not both")
	case c.Bool("auditor"):
		return registry.KindAuditor, nil
	case c.Bool("operator"):
		return registry.KindOperator, nil
	}
	return registry.KindMember, nil
}

func addMember(c *cli.Context, remote *client.Log) (*api.Changed, error) {
	kind, err := chosenKind(c)
	if err != nil {
		return nil, err
	}
	return remote.AddMember(c.Context, api.NewMember{Name: c.Args().First(), Kind: kind})
}

func grantAuditor(c *cli.Context, remote *client.Log) (*api.Changed, error) {
	member, err := ownerName(c, remote)
	if err != nil {
		return nil, err
	}
	return remote.SetGrant(c.Context, member, c.Args().First(), !c.Bool("revoke"))
}

func changeRights(c *cli.Context, remote *client.Log) (*api.Changed, error) {
	parse := func(text string) (right registry.Right, err error) {
		err = right.UnmarshalText([]byte(text))
		return right, err
	}
	allow, err := parseEach(c, "allow", parse)
	if err != nil {
		return nil, err
	}
	deny, err := parseEach(c, "deny", parse)
	if err != nil {
		return nil, err
	}
	return remote.ChangeRights(c.Context, c.Args().First(), api.RightsChange{Allow: allow, Deny: deny})
}

func (p *page) invitations(open []registry.Invitation) {
	for _, i := range open {
		p.Linef("%s: not joined yet, %s", i.Name, describeInvitation(api.TokenID(i.Hash), i.Kind, i.Expires))
	}
}

func (p *page) member(m registry.Member) {
	parts := []string{string(m.Kind)}
	if m.Kind == registry.KindMember {
		parts = append(parts, words.Count(len(m.Keys), "key"))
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
	if m.Ended {
		parts = append(parts, "ended")
	}
	for _, right := range m.Rights {
		parts = append(parts, "may "+string(right))
	}
	p.Linef("%s: %s", m.Name, strings.Join(parts, ", "))
}
