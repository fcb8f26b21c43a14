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
		Usage: "add members and auditors, and name a member's auditors",
		Subcommands: []*cli.Command{
			listCommand("member", "list members, with their auditors, retention and holds", (*page).member),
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
				Flags: logFlags(memberFlag("the member's `NAME`"),
					&cli.BoolFlag{Name: "revoke", Usage: "take the grant back"}),
				Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
					return remote.SetGrant(c.Context, c.String("member"), c.Args().First(), !c.Bool("revoke"))
				}, "member"),
			},
		},
	}
}

func addMember(c *cli.Context, remote *client.Log) (*api.Changed, error) {
	member := api.NewMember{Name: c.Args().First()}
	switch {
	case c.Bool("auditor") && c.Bool("operator"):
		return nil, cmdline.Usagef(c, "a token is an auditor's or an operator's, not both")
	case c.Bool("auditor"):
		member.Kind = registry.KindAuditor
	case c.Bool("operator"):
		member.Kind = registry.KindOperator
	}
	return remote.AddMember(c.Context, member)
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
	p.Linef("%s: %s", m.Name, strings.Join(parts, ", "))
}
