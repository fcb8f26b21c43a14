package main

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/proofs"
	"rlog/receipts/committed"
	"rlog/recorder/vault"
)

func valuesFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name: "values",
		Usage: "also read values from `FILE`, a store or a disclosure (default: " +
			".NAME.values beside each file of receipts)",
	}
}

// openingFlags say what to open. fieldFlag is what the command calls the flag for fields.
func openingFlags(fieldFlag string) []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{
			Name:      fieldFlag,
			KeepSpace: true,
			Usage:     "open the salted `FIELD`, such as tool_args.to, or all of tool_args or result; may be repeated",
		},
		&cli.StringSliceFlag{
			Name:      "value",
			KeepSpace: true,
			Usage: "only receipts whose NAME, such as result, is or holds the JSON or text in FILE, and open it: " +
				"`NAME=FILE`",
		},
		valuesFlag(),
	}
}

func newOpener(c *cli.Context, fieldFlag string) (_ *vault.Opener, err error) {
	opener := &vault.Opener{Fields: c.StringSlice(fieldFlag)}
	for _, argument := range c.StringSlice("value") {
		name, path, found := strings.Cut(argument, "=")
		if !found || name == "" {
			return nil, cmdline.Usagef(c, "--value takes NAME=FILE, as in result=quoted.json")
		}
		text, err := readWhole(c, path, proofs.MaxFileSize)
		if err != nil {
			return nil, err
		}
		opener.Quotations = append(opener.Quotations, committed.NewQuotation(name, text))
	}
	opener.Store, err = openValues(c.StringSlice("values"), c.Args().Slice())
	return opener, err
}

// openValues opens the named stores, and those that lie beside files of receipts.
func openValues(named, receiptFiles []string) (*vault.Store, error) {
	store := new(vault.Store)
	var failures []error
	for _, path := range named {
		failures = append(failures, store.Add(path))
	}
	for _, path := range receiptFiles {
		for _, file := range disk.ListFiles(path) {
			if err := store.Add(vault.Beside(file.Path)); !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, err)
			}
		}
	}
	if err := errors.Join(failures...); err != nil {
		store.Close()
		return nil, err
	}
	return store, nil
}
