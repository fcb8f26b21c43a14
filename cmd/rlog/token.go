package main

import (
	"cmp"
	"fmt"
	"io"
	"regexp"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/internal/profile"
)

func tokenCommand() *cli.Command {
	issueFlags := func(scopeDefault string) []cli.Flag {
		return logFlags(ownerFlag(), tokenOutFlag(), labelFlag("token"), &cli.StringFlag{
			Name:        "scope",
			Usage:       "its `SCOPE`: add (only adds receipts), standard, or admin (changes keys and tokens too)",
			DefaultText: scopeDefault,
		})
	}
	return &cli.Command{Name: "token", Usage: "list, issue and revoke tokens", Subcommands: []*cli.Command{
		listCommand("token", "list the tokens that work, by id, scope and label", (*page).tokens),
		{
			Name:        "add",
			Usage:       "issue one more token, so that clients can move to it one by one",
			Description: "Example:\n   rlog token add --log log --member contoso --scope add --label desk --out desk.token",
			Flags:       issueFlags(string(registry.ScopeStandard)),
			Action: tokenAction(0, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
				return changeTokens(c, remote, api.TokenChange{Issue: true})
			}),
		},
		{
			Name: "rotate", Usage: "issue a new token, and revoke one or all others at once", ArgsUsage: "[ID]",
			Description: "Tokens of your profile are replaced in it.\n\n" +
				"Example:\n   rlog token rotate --log log --member contoso --out contoso.token",
			Flags:  issueFlags("that of the token with the ID, or of your own"),
			Action: rotateToken,
		},
		{
			Name: "revoke", Usage: `revoke a token by its id, or "all"`, ArgsUsage: "ID",
			Description: "Example:\n   rlog token revoke --log log --member contoso all",
			Flags:       logFlags(ownerFlag()),
			Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
				return changeTokens(c, remote, api.TokenChange{Revoke: c.Args().First()})
			}),
		},
	}}
}

func (p *page) tokens(m registry.Member) {
	for _, token := range m.Tokens {
		line := m.Name + " " + api.TokenID(token)
		terms := m.TokenTerms[token]
		if terms.Scope != "" {
			line += " " + string(terms.Scope)
		}
		if terms.Label != "" {
			line += fmt.Sprintf(" %q", terms.Label)
		}
		p.Linef("%s", line)
	}
}

func changeTokens(c *cli.Context, remote *client.Log, change api.TokenChange) (*api.Changed, error) {
	holder, err := ownerName(c, remote)
	if err != nil {
		return nil, err
	}
	if c.IsSet("scope") {
		if err := change.Scope.UnmarshalText([]byte(c.String("scope"))); err != nil {
			return nil, fmt.Errorf("--scope: %w", err)
		}
	}
	change.Label = c.String("label")
	return remote.ChangeTokens(c.Context, holder, change)
}

func rotateToken(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 1); err != nil {
		return err
	}
	replaced := cmp.Or(c.Args().First(), api.AllTokens)
	rotate := tokenAction(c.NArg(), func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
		return changeTokens(c, remote, api.TokenChange{Issue: true, Revoke: replaced})
	})
	own := profileToken(c, replaced)
	if own == "" {
		return rotate(c)
	}
	if err := c.Set("out", own); err != nil {
		return err
	}
	if err := rotate(c); err != nil {
		return err
	}
	cmdline.Err(c).Linef("The new token is in %s.", own)
	p := activeProfile(c)
	if replaced != api.AllTokens || p.Find(profile.RecorderToken) == "" {
		return nil
	}
	if err := p.RenewRecorderToken(c.Context); err != nil {
		return err
	}
	cmdline.Err(c).Linef("Recorders on other machines need the new %s.", p.Path(profile.RecorderToken))
	return nil
}

// profileToken returns the file of the profile that a rotation is to write its token to, or "".
func profileToken(c *cli.Context, replaced string) string {
	p := activeProfile(c)
	if p == nil || c.IsSet("out") || c.IsSet("scope") || cmp.Or(c.String("member"), p.Name) != p.Name {
		return ""
	}
	if replaced != api.AllTokens {
		return p.TokenFile(replaced)
	}
	if path := p.Path(profile.AdminToken); c.String("token-file") == path {
		return path
	}
	return ""
}

func tokenOutFlag() cli.Flag {
	return &cli.StringFlag{Name: "out", Usage: "write the token to `FILE`, which only you can read, in place of stdout"}
}

var tokenText = regexp.MustCompile(`^rlog_[A-Z2-7]+\s*$`)

var tokenOutput = outputKind{"a token", 4096, tokenText.Match}

type changeFunc = func(*cli.Context, *client.Log) (*api.Changed, error)

// tokenAction is changeAction for a command that issues a token.
func tokenAction(arguments int, issue changeFunc) cli.ActionFunc {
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
	})
}
