package main

import (
	"fmt"
	"io"
	"regexp"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/disk"
)

func tokenCommand() *cli.Command {
	holder := memberFlag("the `NAME` of the member, auditor or operator")
	issue := func(revoke string) cli.ActionFunc {
		return tokenAction(0, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
			return remote.ChangeTokens(c.Context, c.String("member"), api.TokenChange{Issue: true, Revoke: revoke})
		}, "member")
	}
	return &cli.Command{Name: "token", Usage: "list, issue and revoke tokens", Subcommands: []*cli.Command{
		listCommand("token", "list the ids of the tokens that work", func(p *page, m registry.Member) {
			for _, token := range m.Tokens {
				p.Linef("%s %s", m.Name, api.TokenID(token))
			}
		}),
		{
			Name: "add", Usage: "issue one more token, so that clients can move to it one by one",
			Description: "Example:\n   rlog token add --log log --member contoso --out contoso.token",
			Flags:       logFlags(holder, tokenOutFlag()),
			Action:      issue(""),
		},
		{
			Name: "rotate", Usage: "issue a new token, and revoke all others at once",
			Description: "Example:\n   rlog token rotate --log log --member contoso --out contoso.token",
			Flags:       logFlags(holder, tokenOutFlag()),
			Action:      issue(api.AllTokens),
		},
		{
			Name: "revoke", Usage: `revoke a token by its id, or "all"`, ArgsUsage: "ID",
			Description: "Example:\n   rlog token revoke --log log --member contoso all",
			Flags:       logFlags(holder),
			Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
				return remote.ChangeTokens(c.Context, c.String("member"), api.TokenChange{Revoke: c.Args().First()})
			}, "member"),
		},
	}}
}

func tokenOutFlag() cli.Flag {
	return &cli.StringFlag{Name: "out", Usage: "write the token to `FILE`, which only you can read, in place of stdout"}
}

var tokenText = regexp.MustCompile(`^rlog_[A-Z2-7]+\s*$`)

var tokenOutput = outputKind{"a token", 4096, tokenText.Match}

type changeFunc = func(*cli.Context, *client.Log) (*api.Changed, error)

// tokenAction is changeAction for a command that issues a token.
func tokenAction(arguments int, issue changeFunc, required ...string) cli.ActionFunc {
	return changeAction(arguments, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
		path := c.String("out")
		if path == "" || path == "-" {
			return issue(c, remote)
		}
		if err := tokenOutput.checkReplaceable(path); err != nil {
			return nil, err
		}
		// The file is opened first, so that a place that takes none costs no token.
		var changed *api.Changed
		err := disk.Stream(path, disk.PrivateFile, func(file io.Writer) (err error) {
			changed, err = issue(c, remote)
			if err == nil {
				_, err = fmt.Fprintln(file, changed.Token)
			}
			return err
		})
		if err != nil && changed != nil {
			return nil, fmt.Errorf("the change is made, but its token could not be written to %s: %w; "+
				"get another with rlog token rotate, on the log's directory if the token was your own", path, err)
		}
		if err != nil {
			return nil, err
		}
		changed.Token = ""
		return changed, nil
	}, required...)
}
