package main

import (
	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/internal/web/staticpage"
)

func pageCommand() *cli.Command {
	return &cli.Command{
		Name: "page", Usage: "put a trust file into the proof page, so that a link is all a customer needs",
		ArgsUsage: "VERIFY.HTML",
		Description: "A release holds verify.html, and \"go run ./page\" builds it in a clone.\n\n" +
			"Example:\n   rlog page --trust trust.json --out shop.html verify.html",
		Flags: []cli.Flag{
			trustFlag("which every reader of the page can see"),
			&cli.BoolFlag{Name: "complete", Usage: "make the page pass only proofs that show all of a booking"},
			&cli.StringFlag{Name: "out", Usage: "write the page to `FILE`"},
		},
		Action: writePage,
	}
}

var pageOutput = outputKind{"a proof page", 64 << 10, staticpage.Sniff}

func writePage(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, 1, "trust", "out"); err != nil {
		return err
	}
	if err := pageOutput.checkReplaceable(c.String("out")); err != nil {
		return err
	}
	trust, err := optionalTrust(c)
	if err != nil {
		return err
	}
	fingerprint, err := trust.Fingerprint()
	if err != nil {
		return err
	}
	blank, err := staticpage.Read(c.Args().First())
	if err != nil {
		return err
	}
	built, err := blank.WithTrust(trust, c.Bool("complete"))
	if err != nil {
		return err
	}
	if err := disk.Replace(c.String("out"), built, disk.PublicFile); err != nil {
		return err
	}
	cmdline.Out(c).Linef("%s: the page's trust has the fingerprint %s", c.String("out"), fingerprint)
	return nil
}
