package main

import (
	"cmp"
	"errors"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/receipts/findings"
	"rlog/witness"
)

// onDir returns the action of a command that needs --dir and between least and most arguments.
func onDir(least, most int, act func(c *cli.Context, dir string) error, required ...string) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := cmdline.Expect(c, least, most, append([]string{"dir"}, required...)...); err != nil {
			return err
		}
		return act(c, c.String("dir"))
	}
}

// keyFlags returns the flags that choose a new witness's key.
func keyFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name:  "key-type",
			Value: string(witness.Ed25519),
			Usage: "the key's `TYPE`: ed25519 or ml-dsa-44",
		},
		&cli.StringFlag{Name: "ssh-agent", Usage: "use a key in the ssh-agent at `SOCKET`, and store none"},
		&cli.StringFlag{Name: "ssh-key", Usage: "that key's `FINGERPRINT`, as ssh-add -l prints it"},
	}
}

func keySpec(c *cli.Context) witness.KeySpec {
	return witness.KeySpec{
		Type:     witness.KeyType(c.String("key-type")),
		SSHAgent: c.String("ssh-agent"),
		SSHKey:   c.String("ssh-key"),
	}
}

func initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Usage: "make a new witness, and print its vkey",
		Description: "Example:\n   rlog-witness init --dir w1 --name w1.example > w1.vkey",
		Flags: dirFlags(append([]cli.Flag{
			&cli.StringFlag{Name: "name", Usage: "the witness's lasting `NAME`, such as w1.example"},
		}, keyFlags()...)...),
		Action: onDir(0, 0, func(c *cli.Context, dir string) error {
			vkey, err := witness.Create(dir, c.String("name"), keySpec(c))
			if err == nil {
				cmdline.Out(c).Linef("%s", vkey)
			}
			return err
		}, "name"),
	}
}

func addLogCommand() *cli.Command {
	return &cli.Command{
		Name:      "add-log",
		Usage:     "cosign for a log, or change its URL",
		ArgsUsage: "VKEY [URL]",
		Description: "VKEY is the log's vkey, or a file that holds it.\n" +
			"Gossip needs the URL to compare heads of different sizes. A log cannot be removed:\n" +
			"a witness that forgot one could be made to cosign its fork.\n\n" +
			"Example:\n   rlog-witness add-log --dir w1 log.vkey https://log.example",
		Flags: dirFlags(
			&cli.StringFlag{
				Name:  "origin",
				Usage: "the first line of the log's checkpoints, if that `ORIGIN` is not the key's name",
			},
		),
		Action: onDir(1, 2, func(c *cli.Context, dir string) error {
			vkey, err := cmdline.VKey(c, c.Args().First())
			if err != nil {
				return err
			}
			added, refused, err := witness.AddLogs(dir,
				witness.Log{VKey: vkey, Origin: c.String("origin"), URL: c.Args().Get(1)})
			if err = errors.Join(append(refused, err)...); err != nil {
				return err
			}
			cmdline.Err(c).Linef("The witness cosigns for %s.", cmp.Or(c.String("origin"), vkey.Name()))
			if added > 0 && c.NArg() == 1 {
				cmdline.Err(c).
					Linef("Gossip needs the log's URL: once it has one, run this again with the URL after the vkey.")
			}
			return nil
		}),
	}
}

func addListCommand() *cli.Command {
	return &cli.Command{
		Name: "add-list", Usage: "cosign for the logs of a witness-network.org log list", ArgsUsage: "FILE",
		Description: "A list only ever adds logs, so it is safe to run this again on a newer one.\n\n" +
			"Example:\n   rlog-witness add-list --dir w1 log-list.1",
		Flags: dirFlags(),
		Action: onDir(1, 1, func(c *cli.Context, dir string) error {
			logs, err := cmdline.ParseFile(c, c.Args().First(), witness.MaxLogList, witness.ParseLogList)
			if err != nil {
				return err
			}
			added, refused, err := witness.AddLogs(dir, logs...)
			if err != nil {
				return err
			}
			cmdline.Out(c).Linef("%s in the list: %d added, %d known already, %d refused",
				words.Count(len(logs), "log"), added, len(logs)-added-len(refused), len(refused))
			for _, refusal := range refused {
				cmdline.Out(c).Linef("refused: %v", refusal)
			}
			if len(refused) > 0 {
				return cmdline.Verdict(findings.Fails)
			}
			return nil
		}),
	}
}

func addPeerCommand() *cli.Command {
	return &cli.Command{
		Name: "add-peer", Usage: "gossip with another witness, or change its URL", ArgsUsage: "VKEY URL",
		Description: "The peer may be of any make that serves its newest checkpoints to monitors.\n\n" +
			"Example:\n   rlog-witness add-peer --dir w1 w2.vkey https://w2.example",
		Flags: dirFlags(),
		Action: onDir(2, 2, func(c *cli.Context, dir string) error {
			vkey, err := cmdline.VKey(c, c.Args().First())
			if err == nil {
				err = witness.AddPeers(dir, witness.Peer{VKey: vkey, URL: c.Args().Get(1)})
			}
			if err == nil {
				cmdline.Err(c).
					Linef("The witness gossips with %s. Ask its operator to add this witness too.", vkey.Name())
			}
			return err
		}),
	}
}

func removePeerCommand() *cli.Command {
	return &cli.Command{
		Name: "remove-peer", Usage: "stop gossiping with a witness", ArgsUsage: "NAME",
		Description: "Example:\n   rlog-witness remove-peer --dir w1 w2.example",
		Flags:       dirFlags(),
		Action: onDir(1, 1,
			func(c *cli.Context, dir string) error { return witness.RemovePeer(dir, c.Args().First()) }),
	}
}
