package main

import (
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"rlog/api"
	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/proofs"
)

func witnessCommand() *cli.Command {
	return &cli.Command{Name: "witness", Usage: "show and change the log's witnesses", Subcommands: []*cli.Command{
		inviteWitnessCommand(),
		{
			Name: "add", Usage: "add a witness; more than two thirds make a quorum", ArgsUsage: "VKEY URL",
			Description: "VKEY is the witness's vkey, or a file that holds it.\n" +
				"To try a witness out, add it with --optional, look at rlog witness list, " +
				"and add it again without.\n\n" +
				"Example:\n   rlog witness add --log log w1.vkey https://w1.example",
			Flags:  logFlags(optionalWitnessFlag()),
			Action: changeAction(2, addWitness),
		},
		{
			Name: "remove", Usage: "remove a witness", ArgsUsage: "NAME",
			Description: "Old proofs may then need rlog refresh.\n\nExample:\n" +
				"   rlog witness remove --log log w1.example",
			Flags: logFlags(),
			Action: changeAction(1, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
				return remote.RemoveWitness(c.Context, c.Args().First())
			}),
		},
		{
			Name:      "policy",
			Usage:     "set all witnesses and the quorum from a tlog-policy file",
			ArgsUsage: "FILE",
			Description: "Every witness needs a URL. One that is in no group of the quorum is optional.\n" +
				"Old proofs may then need rlog refresh.\n\n" +
				"Example:\n   rlog witness policy --log log policy.txt",
			Flags: logFlags(
				&cli.BoolFlag{
					Name:  "default",
					Usage: "in place of a file: keep the witnesses, and go back to a quorum of over two thirds",
				},
			),
			Action: setPolicy,
		},
		{
			Name:      "budget",
			Usage:     "limit the requests a day to a witness; 0 lifts the limit",
			ArgsUsage: "NAME REQUESTS",
			Description: "With a vkey for NAME, the budget can be set before the witness is added.\n\n" +
				"Example:\n   rlog witness budget --log log w1.example 8640",
			Flags: logFlags(),
			Action: changeAction(2, func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
				perDay, err := strconv.ParseUint(c.Args().Get(1), 10, 64)
				if err != nil {
					return nil, cmdline.Usagef(c, "%q is not a whole number of requests a day", c.Args().Get(1))
				}
				return remote.SetBudget(c.Context, api.Budget{Witness: c.Args().First(), PerDay: perDay})
			}),
		},
		{
			Name: "list", Usage: "show the quorum, and how the log fares with each witness",
			Description: "Example:\n   rlog witness list --log log",
			Flags:       logFlags(&cli.BoolFlag{Name: "json", Usage: "print JSON, with the policy file"}),
			Action:      listWitnesses,
		},
	}}
}

func optionalWitnessFlag() cli.Flag {
	return &cli.BoolFlag{Name: "optional", Usage: "ask it, but do not count it towards the quorum"}
}

func addWitness(c *cli.Context, remote *client.Log) (*api.Changed, error) {
	vkey, err := cmdline.VKey(c, c.Args().First())
	if err != nil {
		return nil, err
	}
	changed, err := remote.AddWitness(c.Context,
		api.NewWitness{VKey: vkey, URL: c.Args().Get(1), Optional: c.Bool("optional")})
	if err != nil {
		return nil, err
	}
	// The witness is added whatever comes of this, and a wrong URL is best learnt of now.
	all, err := remote.AwaitWitnesses(c.Context, func(w api.WitnessStatus) bool { return w.VKey == vkey })
	if err == nil {
		for _, witness := range all.Witnesses {
			if witness.VKey == vkey && witness.Problem != "" {
				cmdline.Err(c).Linef("%s does not cosign yet: %s", vkey.Name(), witness.Problem)
			}
		}
	}
	return changed, nil
}

func setPolicy(c *cli.Context) (err error) {
	wanted := api.NewPolicy{Default: c.Bool("default")}
	if c.NArg() > 1 || wanted.Default == (c.NArg() == 1) {
		return cmdline.Usagef(c, "give either one FILE or --default")
	}
	if !wanted.Default {
		wanted.Policy, err = cmdline.ParseFile(c, c.Args().First(), proofs.MaxPolicySize, proofs.ParsePolicy)
		if err != nil {
			return err
		}
	}
	return changeAction(c.NArg(), func(c *cli.Context, remote *client.Log) (*api.Changed, error) {
		return remote.SetPolicy(c.Context, wanted)
	})(c)
}

func listWitnesses(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0); err != nil {
		return err
	}
	return withLog(c, func(remote *client.Log) error {
		all, err := remote.AwaitWitnesses(c.Context, func(api.WitnessStatus) bool { return true })
		if err != nil {
			return err
		}
		if c.Bool("json") {
			return cmdline.PrintJSON(cmdline.Out(c), all)
		}
		cmdline.Out(c).Linef("%s", all.Policy.Describe())
		for _, witness := range all.Witnesses {
			cmdline.Out(c).Linef("  %s at %s: %s", witness.VKey.Name(), witness.URL, describeWitness(witness))
		}
		return nil
	})
}

func describeWitness(witness api.WitnessStatus) string {
	var parts []string
	if witness.Optional {
		parts = append(parts, "optional")
	}
	if witness.PerDay > 0 {
		parts = append(parts, words.Count(witness.PerDay, "request")+" a day")
	}
	if witness.Cosigned != nil {
		parts = append(parts, "cosigned "+words.Count(*witness.Cosigned, "entry"))
	}
	if witness.Problem != "" {
		parts = append(parts, witness.Problem)
	} else if witness.Cosigned == nil {
		parts = append(parts, "no answer since the log was opened")
	}
	return strings.Join(parts, "; ")
}
