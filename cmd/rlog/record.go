package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/cmdline/gcpace"
	"rlog/internal/web/httpserver"
	"rlog/recorder"
	"rlog/recorder/httpapi"
	"rlog/recorder/otlp"
	"rlog/recorder/wrappers"
)

func recordCommand() *cli.Command {
	return &cli.Command{
		Name:      "record",
		Usage:     "sign receipts for any agent's tool calls, through a wrapper or OpenTelemetry",
		ArgsUsage: "[-- COMMAND...]",
		Description: "It holds the key, so the agent can be another user or in another container. The agent sends the\n" +
			"token in DIR/.token. With a command, it runs that agent with all settings in its environment, and\n" +
			"ends with its exit code.\n\nExamples:\n" +
			"   rlog record --key agent.key --state state -- node agent.js\n" +
			"   rlog record --key agent.key --state state\n" +
			"   rlog record --wrapper python",
		Flags: recorderFlags(
			&cli.StringFlag{
				Name:  "listen",
				Value: "127.0.0.1:4318",
				Usage: "the `ADDRESS` to listen on: loopback, or unix:PATH",
			},
			&cli.StringFlag{
				Name:  "wrapper",
				Usage: "only write the wrapper for `LANGUAGE` into this directory: typescript, javascript or python",
			},
		),
		Action: record,
	}
}

func record(c *cli.Context) error {
	if c.IsSet("wrapper") {
		return writeWrapper(c)
	}
	if err := cmdline.Expect(c, 0, -1, "key", "state"); err != nil {
		return err
	}
	token, err := readToken(c.String("token-file"))
	if err != nil {
		return err
	}
	options, err := recorderOptions(c, token)
	if err != nil {
		return err
	}
	gcpace.Serve()
	defer spareThreads()()
	r, err := recorder.Open(options)
	if err != nil {
		return err
	}
	if c.Args().Present() {
		err := recordAgent(c, r, token)
		return cmp.Or(r.Close(), err) // Lost receipts matter more than the agent's exit code.
	}
	ctx, stop := cmdline.AsServer(c.Context)
	defer stop()
	return errors.Join(serveRecorder(ctx, c, r), r.Close())
}

// A recorderService is ready to be served.
type recorderService struct {
	handler  *httpapi.Service
	traces   *otlp.Receiver
	listener net.Listener
	url      string
}

func newRecorderService(r *recorder.Recorder, dir, address, token string) (s recorderService, err error) {
	s.traces = otlp.NewReceiver(r, dir)
	s.handler, err = httpapi.New(r, httpapi.Options{Token: token, Traces: s.traces})
	if err != nil {
		return s, err
	}
	s.listener, s.url, err = httpapi.Listen(address, dir)
	return s, err
}

// resultsGrace is how long a recorder that is told to stop waits for running tools. Docker kills after 10 seconds.
const resultsGrace = 8 * time.Second

func serveRecorder(ctx context.Context, c *cli.Context, r *recorder.Recorder) error {
	dir := c.String("state")
	token, err := httpapi.Token(dir)
	if err != nil {
		return err
	}
	service, err := newRecorderService(r, dir, c.String("listen"), token)
	if err != nil {
		return err
	}
	defer service.traces.Close()
	r.Logger().Info("recording", "url", service.url, "token_file", filepath.Join(dir, httpapi.TokenFile))
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() {
		defer stop()
		grace, cancel := context.WithTimeout(serving, resultsGrace)
		defer cancel()
		service.handler.Drain(grace)
	})
	return httpserver.Serve(serving, service.listener, service.handler, r.Logger())
}

func writeWrapper(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0); err != nil {
		return err
	}
	paths, err := wrappers.Write(c.String("wrapper"), ".")
	for _, path := range paths {
		cmdline.Out(c).Linef("%s", path)
	}
	return err
}
