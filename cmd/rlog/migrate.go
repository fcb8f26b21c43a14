//go:build unix

package main

import (
	"errors"

	"github.com/urfave/cli/v2"
)

func migrateCommand() *cli.Command {
	return &cli.Command{
		Name:   "migrate",
		Usage:  "move an embedded log into a cluster",
		Action: func(*cli.Context) error { return errors.New("this command is not built yet") },
	}
}
