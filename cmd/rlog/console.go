package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/web/httpserver"
	"rlog/recorder"
	"rlog/recorder/console"
)

func consoleCommand() *cli.Command {
	return &cli.Command{
		Name:  "console",
		Usage: "serve web pages on which to see the calls, and approve held ones with a passkey",
		Description: "It prints the owner's secret link, which works once; the next is printed then. A recorder\n" +
			"takes the console's approvers if it is given --console with the console's address.\n\nExamples:\n" +
			"   rlog console --state state\n" +
			"   rlog console --state state --url https://console.example --behind-tls-proxy",
		Flags: append(logFlags(
			&cli.StringSliceFlag{Name: "state", Usage: "a recorder's state `DIR`; may be repeated"},
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:8095", Usage: "the `ADDRESS` to listen on"},
			&cli.StringFlag{
				Name:  "url",
				Usage: "the `URL` that people open, to which passkeys are bound (default: http://localhost:PORT)",
			},
			&cli.StringFlag{Name: "link", Usage: "the `URL` of your proof page, for the links that customers get"},
		), tlsFlags()...),
		Action: serveConsole,
	}
}

func serveConsole(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 0, "state"); err != nil {
		return err
	}
	options := console.Options{
		Dirs:        c.StringSlice("state"),
		ProofPage:   c.String("link"),
		LogLocation: c.String("log"),
		OwnerLink:   func(link string) { cmdline.Out(c).Linef("The owner's link, which works once: %s", link) },
		Logger:      cmdline.Logger(c, slog.LevelInfo),
	}
	var err error
	options.Log, err = consoleLog(c)
	if err != nil {
		return err
	}
	listeners, url, err := consoleListeners(c)
	for _, listener := range listeners {
		defer listener.Close()
	}
	if err != nil {
		return err
	}
	options.URL = url
	ctx, stop := cmdline.AsServer(c.Context)
	defer stop()
	pages, err := console.Open(options)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, listener := range listeners {
		group.Go(func() error { return httpserver.Serve(ctx, listener, pages, options.Logger) })
	}
	return errors.Join(group.Wait(), pages.Close())
}

// consoleLog returns nil without --log. A directory is opened for each use, so that others get their turn.
func consoleLog(c *cli.Context) (recorder.Connect, error) {
	token, err := readToken(c.String("token-file"))
	location := c.String("log")
	switch {
	case err != nil, location == "":
		return nil, err
	case isURL(location):
		return recorder.LogWith(location, tokenOptions(token, c.String("token-file")))
	}
	return func(ctx context.Context) (*client.Log, func() error, error) { return dial(ctx, location, toUse) }, nil
}

// consoleListeners listens as the flags say, and returns the address that people open.
func consoleListeners(c *cli.Context) (_ []net.Listener, url string, _ error) {
	url = c.String("url")
	hasTLS := c.IsSet("tls-cert") || c.Bool("behind-tls-proxy")
	if hasTLS != strings.HasPrefix(strings.ToLower(url), "https://") {
		return nil, "", cmdline.Usagef(c, "an https:// --url goes with --tls-cert or --behind-tls-proxy; give both")
	}
	listener, _, err := listenSecurely(c)
	if err != nil {
		return nil, "", err
	}
	listeners := []net.Listener{listener}
	if hasTLS {
		return listeners, url, nil
	}
	address := listener.Addr().(*net.TCPAddr)
	other, err := listenOnOtherLoopback(c.Context, address)
	if other != nil {
		listeners = append(listeners, other)
	}
	return listeners, cmp.Or(url, fmt.Sprint("http://localhost:", address.Port)), err
}

// listenOnOtherLoopback takes localhost's other address too, if the machine has one. Passkeys need that
// name, and another user who listened there would be sent the owner's link.
func listenOnOtherLoopback(ctx context.Context, taken *net.TCPAddr) (net.Listener, error) {
	other := net.TCPAddr{IP: net.IPv6loopback, Port: taken.Port}
	if !taken.IP.Equal(net.IPv4(127, 0, 0, 1)) {
		other.IP = net.IPv4(127, 0, 0, 1)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", other.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%w; give --listen another port", err)
	}
	return listener, nil
}
