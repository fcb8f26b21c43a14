package main

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/words"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name: "export", Usage: "get a member's kept receipts back byte for byte, or the whole log as static files",
		Description: "Examples:\n   rlog export --log https://log.example --out receipts.jsonl\n" +
			"   rlog export --log log --all --out exports/friday",
		Flags: logFlags(
			memberFlag("the member's `NAME`, if the token can read several"),
			whereFlag(),
			&cli.StringFlag{
				Name:  "out",
				Usage: "write to the new `FILE` in place of stdout or, with --all, to that directory",
			},
			&cli.BoolFlag{
				Name:  "all",
				Usage: "write the whole log, for any tlog-tiles client and for rlog audit with no server",
			},
			&cli.BoolFlag{Name: "kept", Usage: "with --all, add the kept receipts that you may read"},
		),
		Action: export,
	}
}

func export(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0); err != nil {
		return err
	}
	if c.Bool("all") {
		return exportAll(c)
	}
	where, err := api.ParseWhere(c.StringSlice("where"))
	if err != nil {
		return err
	}
	path := c.String("out")
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and is left as it is; name a new file", path)
	}
	return withLog(c, func(remote *client.Log) (err error) {
		var count int
		write := func(out io.Writer) (err error) {
			count, err = remote.Export(c.Context, out, c.String("member"), where)
			return withFlagHint(err)
		}
		if path == "" || path == "-" {
			out := bufio.NewWriterSize(c.App.Writer, 64<<10)
			err = finish(write(out), out.Flush())
		} else {
			progress := cmdline.NewProgress(c).Between("exporting")
			err = writeIfNamed(path, write)
			progress.Clear()
		}
		if err == nil {
			cmdline.Err(c).Linef("exported %s; the log keeps only those added with --keep or posted whole",
				words.Count(count, "receipt"))
		}
		return err
	})
}

func exportAll(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0, "out"); err != nil {
		return err
	}
	if c.IsSet("member") || c.IsSet("where") {
		return cmdline.Usagef(c, "--all takes neither --member nor --where")
	}
	return withLog(c, func(remote *client.Log) error {
		progress := cmdline.NewProgress(c).Between("exporting")
		head, err := remote.ExportTo(c.Context, c.String("out"), c.Bool("kept"))
		progress.Clear()
		if err != nil {
			return err
		}
		cmdline.Out(c).Linef("exported %s of %s: %s", words.Count(head.Size, "entry"), head.Origin, witnessed(head))
		return nil
	})
}
