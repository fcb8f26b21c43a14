package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"rlog/api"
	"rlog/internal/cmdline"
	"rlog/witness"
)

func joinCommand() *cli.Command {
	return &cli.Command{
		Name:      "join",
		Usage:     "accept an invitation to witness a log, and make a witness if there is none",
		ArgsUsage: "INVITATION",
		Description: "The invitation lists the addresses of the other witnesses. Once you confirm those, the witness\n" +
			"gossips with each as soon as that has joined. It is safe to run this again.\n\n" +
			"Example:\n   rlog-witness join --dir w1 w1.example.invitation",
		Flags: dirFlags(append(keyFlags(),
			&cli.BoolFlag{Name: "confirm-peers", Usage: "confirm the addresses in the invitation, without being asked"},
		)...),
		Action: onDir(1, 1, join),
	}
}

func join(c *cli.Context, dir string) error {
	invitation, err := cmdline.ParseFile(c, c.Args().First(), api.MaxInvitationSize, api.ParseInvitation)
	if err != nil {
		return err
	}
	vkey, err := witness.Join(c.Context, dir, invitation, keySpec(c))
	if err != nil {
		return err
	}
	cmdline.Out(c).Linef("%s", vkey)
	hints := cmdline.Err(c)
	hints.Linef("The witness cosigns for %s, which will ask it at %s.", invitation.VKey, invitation.URL)
	if len(invitation.Peers) == 0 {
		return nil
	}
	hints.Linef("The log's other witnesses are at:")
	for _, address := range invitation.Peers {
		hints.Linef("  %s", address)
	}
	if !c.Bool("confirm-peers") && !confirmsPeers(c) {
		hints.Linef(
			"It does not gossip with them yet. If the addresses are right, run this again with --confirm-peers.",
		)
		return nil
	}
	if err := witness.AwaitPeers(c.Context, dir, invitation.VKey, invitation.Peers...); err != nil {
		return err
	}
	hints.Linef("It gossips with each of them that has joined.")
	return nil
}

// confirmsPeers asks a person, if there is one.
func confirmsPeers(c *cli.Context) bool {
	in, isFile := c.App.Reader.(*os.File)
	if !isFile || !term.IsTerminal(int(in.Fd())) {
		return false
	}
	fmt.Fprint(c.App.ErrWriter, "May the witness call these addresses, to gossip? [y/N] ")
	answer, _ := bufio.NewReader(in).ReadString('\n') // No answer is no.
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
