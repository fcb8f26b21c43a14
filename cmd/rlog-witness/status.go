package main

import (
	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/witness"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show a witness's logs, peers and alarms", ArgsUsage: "[URL]",
		Description: "Give --dir or a URL. It exits 1 if a log has forked, and 3 if something is unresolved.\n\n" +
			"Example:\n   rlog-witness status --dir w1",
		Flags:  dirFlags(&cli.BoolFlag{Name: "json", Usage: "print JSON"}),
		Action: showStatus,
	}
}

func showStatus(c *cli.Context) (err error) {
	var status *witness.Status
	switch dir := c.String("dir"); {
	case dir != "" && c.NArg() == 0:
		status, err = witness.ReadStatus(c.Context, dir)
	case dir == "" && c.NArg() == 1:
		status, err = witness.FetchStatus(c.Context, c.Args().First())
	default:
		err = cmdline.Usagef(c, "give either --dir or one URL")
	}
	if err != nil {
		return err
	}
	if !c.Bool("json") {
		printStatus(cmdline.Out(c), status)
	} else if err := cmdline.PrintJSON(cmdline.Out(c), status); err != nil {
		return err
	}
	return cmdline.Verdict(status.Verdict())
}

func printStatus(out cmdline.Printer, status *witness.Status) {
	running := "running"
	if !status.Running {
		running = "not answering, so this is what its directory holds"
	}
	out.Linef("witness %s: %s", status.VKey.Name(), running)
	out.Linef("%s", words.Count(len(status.Logs), "log"))
	for _, log := range status.Logs {
		out.Linef("  %s: %s, cosigned %s; %s", log.Origin, words.Count(log.Size, "entry"), status.Age(log.Cosigned),
			log.State())
	}
	out.Linef("%s", words.Count(len(status.Peers), "peer"))
	for _, peer := range status.Peers {
		if status.Running {
			out.Linef("  %s: answered %s; %s", peer.Name, status.Age(peer.Answered), peer.State())
		} else {
			out.Linef("  %s", peer.Name)
		}
	}
	out.Linef("%s", words.Count(len(status.Alarms), "alarm"))
	for _, alarm := range status.Alarms {
		out.Linef("  %s: %s, since %s: %s", alarm.Kind, alarm.Origin, words.Time(alarm.Since), alarm.Detail)
		if alarm.Evidence != "" {
			out.Linef("    the witness serves the evidence at /%s", alarm.Evidence)
		}
	}
}
