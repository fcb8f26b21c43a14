package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"rlog/internal/textfile"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/proofs"
	"rlog/receipts"
)

func keygenCommand() *cli.Command {
	return &cli.Command{
		Name: "keygen", Usage: "make a key for signing receipts",
		Description: "Writes FILE, for its owner only, and FILE.pub, and prints the public key.\n" +
			"With --request it also writes FILE.request, by which a member's identity key can grant a key\n" +
			"that stays on this machine. FILE may then exist already.\n\n" +
			"Examples:\n   rlog keygen --out agent.key\n" +
			"   rlog keygen --out alice.key --request approver --trust trust.json --member contoso",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Usage: "the private key's `FILE`"},
			&cli.StringFlag{Name: "request", Usage: "ask to be granted the `ROLE` agent or approver"},
			trustFlag("that has the log and the member's identity key, for --request"),
			memberFlag("the `NAME` of the member whose key it is to be, for --request"),
		},
		Action: keygen,
	}
}

func keygen(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0, "out"); err != nil {
		return err
	}
	if c.IsSet("request") {
		return requestGrant(c)
	}
	return createKey(c, receipts.GenerateKey())
}

// requestGrant writes the key's consent to be granted, for each of the member's logs.
func requestGrant(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0, "trust", "member"); err != nil {
		return err
	}
	role := receipts.Role(c.String("request"))
	if role != receipts.RoleAgent && role != receipts.RoleApprover {
		return cmdline.Usagef(c, "--request takes the role agent or approver")
	}
	trust, err := optionalTrust(c)
	if err != nil {
		return err
	}
	member := c.String("member")
	pinned := proofs.IdentityKey(trust.Members[member])
	if pinned == nil {
		return fmt.Errorf("%s has no identity key of %q; a member without one needs only FILE.pub", c.String("trust"),
			member)
	}
	identity := proofs.Identity{Key: *pinned}
	identity.Key.Member = member
	key, err := readOrCreateKey(c)
	if err != nil {
		return err
	}
	origins := trust.LogsOf(member)
	for i, origin := range origins {
		path := c.String("out") + ".request"
		if len(origins) > 1 {
			path = fmt.Sprintf("%s.%d.request", c.String("out"), i+1)
		}
		identity.Origin = origin
		if err := writeRequest(path, identity, key, role); err != nil {
			return err
		}
		cmdline.Err(c).Linef("%s is for %s; it holds no secret, and %s gives it to rlog key add", path, origin, member)
	}
	return nil
}

func readOrCreateKey(c *cli.Context) (*receipts.PrivateKey, error) {
	if _, err := os.Stat(c.String("out")); err == nil {
		return readPrivateKey(c.String("out"))
	}
	key := receipts.GenerateKey()
	return key, createKey(c, key)
}

func writeRequest(path string, identity proofs.Identity, key *receipts.PrivateKey, role receipts.Role) error {
	request, err := identity.Request(key, role)
	if err != nil {
		return err
	}
	text, err := request.File()
	if err != nil {
		return err
	}
	return disk.Replace(path, text, disk.PublicFile)
}

func createKey(c *cli.Context, key *receipts.PrivateKey) error {
	path := c.String("out")
	public, err := textfile.MarshalIndented(key.Public())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), disk.PrivateDir); err != nil {
		return err
	}
	if err = disk.Create(path, key.JWK(), disk.PrivateFile); err == nil {
		if err = disk.Create(path+".pub", public, disk.PublicFile); err != nil {
			err = errors.Join(err, os.Remove(path))
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w; a key is never overwritten, so name another file", err)
	}
	if err == nil {
		cmdline.Out(c).Linef("%s", key.Public().Public)
	}
	return err
}
