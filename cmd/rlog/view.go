package main

import (
	"errors"

	"github.com/urfave/cli/v2"
)

func viewCommand() *cli.Command {
	return &cli.Command{
		Name:   "view",
		Usage:  "show a proof in the browser",
		Action: func(*cli.Context) error { return errors.New("this command is not built yet") },
	}
}
