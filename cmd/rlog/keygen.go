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
	"rlog/receipts"
)

func keygenCommand() *cli.Command {
	return &cli.Command{
		Name: "keygen", Usage: "make a key for signing receipts",
		Description: "Writes FILE, for its owner only, and FILE.pub, and prints the public key.\n\nExample:\n" +
			"   rlog keygen --out agent.key",
		Flags:  []cli.Flag{&cli.StringFlag{Name: "out", Usage: "the private key's `FILE`"}},
		Action: keygen,
	}
}

func keygen(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0, "out"); err != nil {
		return err
	}
	path := c.String("out")
	key := receipts.GenerateKey()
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
