//go:build unix

package main

import (
	"context"
	"errors"
	"log/slog"
	"net"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"rlog/internal/cmdline"
	"rlog/internal/cmdline/gcpace"
	"rlog/internal/web/httpserver"
	"rlog/internal/web/staticpage"
	"rlog/log"
)

func serveCommand() *cli.Command {
	limits := log.DefaultLimits
	return &cli.Command{
		Name: "serve", Usage: "serve a log over HTTP",
		Description: "Examples:\n   rlog serve --log log\n   rlog serve --config /etc/rlog/serve.json",
		Flags: append([]cli.Flag{
			logFlag("the log's directory, `DIR`"),
			&cli.StringFlag{
				Name:  "config",
				Usage: "take flags that are not given from `FILE`, a JSON object with their names as members",
			},
			&cli.StringFlag{
				Name:  "listen",
				Value: "127.0.0.1:7380",
				Usage: "the address, `ADDR`; port 0 picks a free one",
			},
			&cli.BoolFlag{
				Name: "public-entries",
				Usage: "let anyone read the entries, which show when and how often each key signs, " +
					"and the log's records, with everyone's holds, auditors and erasures",
			},
			&cli.StringFlag{Name: "page", Usage: "serve the proof page in `FILE`, as rlog page writes it, at /verify"},
			&cli.StringFlag{Name: "metrics-listen", Usage: "serve Prometheus metrics at `ADDR`, with no token"},
			&cli.BoolFlag{Name: "json-logs", Usage: "write log lines as JSON"},
			&cli.UintFlag{
				Name:  "max-connections",
				Value: uint(limits.Connections),
				Usage: "the most open connections, `N`",
			},
			&cli.UintFlag{
				Name:  "max-requests",
				Value: uint(limits.Requests),
				Usage: "the most requests under way, `N`; a member gets a quarter",
			},
			&cli.UintFlag{
				Name:  "max-body-memory",
				Value: uint(limits.BodyMiB),
				Usage: "the most `MiB` of request bodies held; a member gets three eighths",
			},
			&cli.UintFlag{
				Name:  "max-rate",
				Value: uint(limits.Rate),
				Usage: "the most receipts a second, `N`, from one member",
			},
			&cli.DurationFlag{
				Name:  "timeout",
				Value: limits.Timeout,
				Usage: "the `DURATION` that a client gets to send a request, and to read the answer",
			},
		}, tlsFlags()...),
		Action: serve,
	}
}

func serve(c *cli.Context) error {
	if err := cmdline.ApplyConfig(c, "config"); err != nil {
		return err
	}
	dir, err := logDir(c)
	if err != nil {
		return err
	}
	gcpace.Serve()
	ctx, stop := cmdline.AsServer(c.Context)
	defer stop()
	logger := cmdline.Logger(c, slog.LevelInfo)
	if c.Bool("json-logs") {
		logger = slog.New(slog.NewJSONHandler(c.App.ErrWriter, nil))
	}
	limits := log.Limits{
		Connections: int(c.Uint("max-connections")),
		Requests:    int(c.Uint("max-requests")),
		BodyMiB:     int(c.Uint("max-body-memory")),
		Rate:        int(c.Uint("max-rate")),
		Timeout:     c.Duration("timeout"),
	}
	options := log.Options{PublicEntries: c.Bool("public-entries"), Logger: logger, Limits: limits}
	if path := c.String("page"); path != "" {
		options.ProofPage, err = staticpage.Read(path)
	}
	if err != nil {
		return err
	}
	engine, err := log.OpenWhenFree(ctx, dir, options)
	if errors.Is(err, context.Canceled) { // It was told to stop before it had started.
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(listenAndServe(ctx, c, engine, logger), engine.Close())
}

func listenAndServe(ctx context.Context, c *cli.Context, engine *log.Log, logger *slog.Logger) error {
	listener, url, err := listenSecurely(c)
	if err != nil {
		return err
	}
	servers, ctx := errgroup.WithContext(ctx)
	if address := c.String("metrics-listen"); address != "" {
		metrics, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return errors.Join(err, listener.Close())
		}
		logger.Info("serving metrics", "address", metrics.Addr().String())
		servers.Go(func() error { return httpserver.Serve(ctx, metrics, engine.MetricsHandler(), logger) })
	}
	logger.Info("serving", "url", url, "policy", engine.Policy().Describe())
	servers.Go(func() error { return engine.Serve(ctx, listener) })
	return servers.Wait()
}
