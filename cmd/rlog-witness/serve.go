package main

import (
	"errors"
	"log/slog"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/cmdline/gcpace"
	"rlog/witness"
)

const minGossipEvery = 10 * time.Millisecond

func serveCommand() *cli.Command {
	return &cli.Command{
		Name: "serve", Usage: "answer logs over HTTP, and gossip",
		Description: "The status page is at /, and metrics are at /metrics.\n\nExample:\n" +
			"   rlog-witness serve --dir w1",
		Flags: dirFlags(
			&cli.StringFlag{
				Name:  "listen",
				Value: "127.0.0.1:7381",
				Usage: "the address, `ADDR`; port 0 picks a free one",
			},
			&cli.DurationFlag{
				Name:  "gossip-every",
				Value: witness.DefaultGossipEvery,
				Usage: "the `TIME` from one round of gossip to the next",
			},
			&cli.StringFlag{
				Name:  "ssh-agent",
				Usage: "the `SOCKET` of the key's ssh-agent, if it has moved since init",
			},
		),
		Action: onDir(0, 0, serve),
	}
}

func serve(c *cli.Context, dir string) error {
	if c.Duration("gossip-every") < minGossipEvery {
		return cmdline.Usagef(c, "--gossip-every must be at least %v", minGossipEvery)
	}
	gcpace.Start()
	ctx, stop := cmdline.AsServer(c.Context)
	defer stop()
	logger := cmdline.Logger(c, slog.LevelInfo)
	w, err := witness.Open(dir,
		witness.Options{Logger: logger, GossipEvery: c.Duration("gossip-every"), SSHAgent: c.String("ssh-agent")})
	if err != nil {
		return err
	}
	listener, err := cmdline.Listen(c)
	if err == nil {
		logger.Info("serving", "url", "http://"+listener.Addr().String(), "witness", w.VKey().Name())
		err = w.Serve(ctx, listener)
	}
	return errors.Join(err, w.Close())
}
