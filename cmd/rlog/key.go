package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/profile"
	"rlog/proofs"
	"rlog/receipts"
)

func keyCommand() *cli.Command {
	return &cli.Command{Name: "key", Usage: "list, add and end members' keys", Subcommands: []*cli.Command{
		listCommand("key", "list keys, with their roles, labels and ends", (*page).keys),
		{
			Name: "add", Usage: "give a member a key", ArgsUsage: "KEY",
			Description: "KEY is a public key. With --identity it must consent to its grant, " +
				"so it is then the private key's\nfile, or the request that its holder has made.\n\n" +
				"Example:\n   rlog key add --log log --member contoso agent.key.pub",
			Flags: keyFlags(labelFlag("key"), &cli.StringFlag{
				Name:  "role",
				Value: string(receipts.RoleAgent),
				Usage: "the key's `ROLE`: agent, approver or identity",
			}),
			Action: keyAction(addKeys),
		},
		{
			Name: "retire", Usage: "end a key; what it logged before stays valid", ArgsUsage: "KEY",
			Description: "Example:\n   rlog key retire --log log --member contoso agent.key.pub",
			Flags:       keyFlags(),
			Action:      keyAction(endKeys),
		},
		rotateKeyCommand(),
		affirmCommand(),
		{
			Name:        "revoke",
			Usage:       "end a key that may be in other hands; only what was witnessed before then stays valid",
			ArgsUsage:   "KEY",
			Description: "Example:\n   rlog key revoke --log log --member contoso --since 2026-04-25 agent.key.pub",
			Flags: keyFlags(
				&cli.StringFlag{Name: "since", Usage: "the date or `TIME` from when the key is not to be trusted"}),
			Action: keyAction(endKeys, "since"),
		},
	}}
}

func keyFlags(own ...cli.Flag) []cli.Flag {
	return logFlags(append([]cli.Flag{
		ownerFlag(),
		&cli.StringFlag{Name: "identity", Usage: "sign the change with the member's identity key, in `FILE`"},
	}, own...)...)
}

func (p *page) keys(m registry.Member) {
	for _, key := range m.Keys {
		line := fmt.Sprint(m.Name, " ", key.Role, " ", key.Public)
		if label := m.KeyLabels[key.Public]; label != "" {
			line += fmt.Sprintf(" %q", label)
		}
		for _, end := range key.Ends {
			line += fmt.Sprint(" (", end, ")")
		}
		p.Linef("%s", line)
	}
}

// identityKey returns nil if --identity is not given.
func identityKey(c *cli.Context) (*receipts.PrivateKey, error) {
	if c.String("identity") == "" {
		return nil, nil
	}
	return readPrivateKey(c.String("identity"))
}

func keyEditor(c *cli.Context, remote *client.Log) (editor client.KeyEditor, err error) {
	editor.Log = remote
	editor.Member, err = ownerName(c, remote)
	if err != nil {
		return editor, err
	}
	editor.Identity, err = identityKey(c)
	if p := activeProfile(c); err == nil && editor.Identity == nil && p != nil && p.Name == editor.Member {
		err = checkIdentityNotMoved(c, p)
	}
	return editor, err
}

// checkIdentityNotMoved asks for an identity key that has left the profile, before anything is made or sent.
func checkIdentityNotMoved(c *cli.Context, p *profile.Profile) error {
	if p.Find(profile.IdentityKey+".pub") == "" {
		return nil
	}
	return cmdline.Usagef(c, "only the identity key of %s changes its keys; "+
		"name the %s that you have moved out of the profile, with --identity FILE", p.Name, profile.IdentityKey)
}

func keyAction(change func(*cli.Context, client.KeyEditor) error, required ...string) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := cmdline.Expect(c, 1, 1, required...); err != nil {
			return err
		}
		return withLog(c, func(remote *client.Log) error {
			editor, err := keyEditor(c, remote)
			if err != nil {
				return err
			}
			if err := change(c, editor); err != nil {
				return err
			}
			followOwnKeys(c, editor)
			return nil
		})
	}
}

// followOwnKeys keeps a profile's trust abreast of a change to its keys. That change stands whatever happens here.
func followOwnKeys(c *cli.Context, editor client.KeyEditor) {
	p := activeProfile(c)
	if p == nil || p.Name != editor.Member {
		return
	}
	if editor.Identity == nil {
		cmdline.Err(c).Linef("Your own trust learns of this with rlog trust --update.")
	} else if err := p.FollowOwnKeys(c.Context, editor.Log); err != nil {
		cmdline.Err(c).Linef("The change is made, but your own trust lacks it: %v. Run rlog trust --update.", err)
	}
}

func addKeys(c *cli.Context, editor client.KeyEditor) error {
	var role receipts.Role
	if err := role.UnmarshalText([]byte(c.String("role"))); err != nil {
		return err
	}
	offered, err := readNewKeys(c, editor, c.Args().First())
	if err != nil {
		return err
	}
	keys := make([]receipts.Key, len(offered))
	for i, key := range offered {
		keys[i] = key.Key()
		if keys[i].Role == "" {
			keys[i].Role = role
		}
		if c.IsSet("role") && keys[i].Role != role {
			return cmdline.Usagef(c, "the file gives key %s the role %s, not %s", keys[i].Public, keys[i].Role, role)
		}
	}
	changed := &api.Changed{}
	if editor.Identity != nil {
		err = editor.Add(c.Context, offered[0], keys[0].Role, c.String("label"))
	} else {
		changed, err = editor.Log.AddLabelledKeys(c.Context, editor.Member,
			api.NewKeys{Keys: keys, Label: c.String("label")})
	}
	if err != nil {
		return err
	}
	for _, key := range keys {
		cmdline.Out(c).Linef("%s has the %s key %s", editor.Member, key.Role, key.Public)
	}
	printChange(c, changed)
	return nil
}

// readNewKeys reads the public keys that an argument names or, for a grant, one key with its consent.
func readNewKeys(c *cli.Context, editor client.KeyEditor, argument string) ([]client.NewKey, error) {
	if editor.Identity != nil {
		key, err := readConsentingKey(argument)
		return []client.NewKey{key}, err
	}
	keys, err := readKeys([]string{argument}, "")
	if err != nil {
		return nil, explainMissingIdentity(c, editor, err)
	}
	offered := make([]client.NewKey, len(keys))
	for i, key := range keys {
		offered[i].Public = key
	}
	return offered, nil
}

// explainMissingIdentity returns err, unless the member's keys need its identity key anyway.
func explainMissingIdentity(c *cli.Context, editor client.KeyEditor, err error) error {
	keys, listErr := editor.Log.Keys(c.Context)
	if listErr == nil && proofs.HasIdentity(keys.ByMember()[editor.Member]) {
		return fmt.Errorf("%q %w; give it with --identity", editor.Member, registry.ErrHasIdentity)
	}
	return err
}

func readConsentingKey(argument string) (client.NewKey, error) {
	if text, err := os.ReadFile(argument); err == nil && proofs.SniffGrantRequest(text) {
		request, err := proofs.ParseGrantRequest(text)
		if err != nil {
			return client.NewKey{}, fmt.Errorf("%s: the request is damaged: %w; ask for it again", argument, err)
		}
		return client.NewKey{Request: &request}, nil
	}
	private, err := readPrivateKey(strings.TrimSuffix(argument, ".pub"))
	if err != nil {
		return client.NewKey{}, fmt.Errorf("a key must consent to its grant, so KEY is its private file "+
			"or its holder's request (rlog keygen --request): %w", err)
	}
	return client.NewKey{Private: private}, nil
}

func endKeys(c *cli.Context, editor client.KeyEditor) error {
	var since time.Time
	keys, err := readKeys(c.Args().Slice(), "")
	if err == nil {
		since, err = timeValue(c, "since")
	}
	if err != nil {
		return err
	}
	changed, err := editor.End(c.Context, keys, since)
	if err != nil {
		return err
	}
	printChange(c, changed)
	cmdline.Err(c).Linef("Verifiers learn of this with rlog trust --update.")
	return nil
}
