package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/cli/browser"
	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/web/httpserver"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/mcpproxy"
)

func proxyCommand() *cli.Command {
	return &cli.Command{
		Name:      "proxy",
		Usage:     "stand between an MCP client and its server, and sign a receipt for every tool call",
		ArgsUsage: "-- COMMAND...",
		Description: "Receipts go to DIR/receipts*.jsonl and, in the background, to the log. Arguments and results\n" +
			"are salted, and kept in DIR for rlog reveal.\n\nExamples:\n" +
			"   rlog proxy --key agent.key --state state --log https://log.example -- npx some-mcp-server\n" +
			"   rlog proxy --key agent.key --state state --remote https://tools.example/mcp\n" +
			"   rlog proxy --key agent.key --state state --clear booking_id --upstream https://tools.example/mcp",
		Flags: append(recorderFlags(
			&cli.StringFlag{
				Name:  "upstream",
				Usage: "serve streamable HTTP for the server at `URL`, in place of running a command",
			},
			&cli.StringFlag{
				Name:  "listen",
				Value: "127.0.0.1:8090",
				Usage: "with --upstream, the `ADDRESS` to listen on",
			},
			&cli.StringFlag{
				Name:  "remote",
				Usage: "serve stdio for the HTTP server at `URL`, and sign in to it if it wants OAuth",
			},
			&cli.StringFlag{
				Name:  "oauth-client",
				Usage: "with --remote, a registered client's `ID`, whose secret is RLOG_OAUTH_SECRET (default: register one)",
			},
			&cli.UintFlag{
				Name:  "oauth-port",
				Usage: "with --remote, the loopback `PORT` to which the browser comes back",
			},
		), tlsFlags()...),
		Action: proxy,
	}
}

// recorderFlags are those of a command that records calls, with more of its own.
func recorderFlags(more ...cli.Flag) []cli.Flag {
	return logFlags(append([]cli.Flag{
		&cli.StringFlag{Name: "key", Usage: "the private key's `FILE`"},
		&cli.StringFlag{Name: "state", Usage: "keep receipts, values and salts in `DIR`, which processes can share"},
		&cli.StringFlag{Name: "agent", Usage: "the agent_id, `ID` (default: the public key)"},
		&cli.StringFlag{Name: "server", Usage: "the `NAME` by which receipts know the tools' server"},
		&cli.StringSliceFlag{
			Name: "clear",
			Usage: "put a value into receipts in the clear, as `[NAME=][TOOL:]PATH`: the argument booking_id, " +
				"or booking_id=book:result.id; may be repeated",
		},
		keepFlag(),
		&cli.StringFlag{Name: "policy", Usage: "allow, deny or hold each call by the Cedar policy in `FILE`"},
		&cli.StringFlag{Name: "policy-id", Usage: "the policy_id, `ID` (default: the policy file's name, or none)"},
		&cli.StringSliceFlag{
			Name:  "approver-key",
			Usage: "the public `KEY` of someone who may approve held calls; may be repeated",
		},
		&cli.StringFlag{Name: "console", Usage: "the `URL` of rlog console on DIR, whose approvers then count too"},
		&cli.DurationFlag{
			Name:  "hold-for",
			Usage: "keep a held call open for `DURATION`, so that it goes on once approved",
		},
		&cli.StringFlag{
			Name: "webhook", EnvVars: []string{"RLOG_WEBHOOK"},
			Usage: "post the console's link for each held call to `URL`",
		},
	}, more...)...)
}

func proxy(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, -1, "key", "state"); err != nil {
		return err
	}
	if err := checkProxyMode(c); err != nil {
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
	if options.Server == "" {
		options.Server = serverName(c)
	}
	defer spareThreads()()
	untilStopped := untilClientLeaves
	if c.IsSet("upstream") {
		untilStopped = cmdline.AsServer
	}
	ctx, stop := untilStopped(c.Context)
	defer stop()
	r, err := recorder.Open(options)
	if err != nil {
		return err
	}
	return errors.Join(runProxy(ctx, c, r, token), r.Close())
}

func checkProxyMode(c *cli.Context) error {
	modes := []bool{c.Args().Present(), c.IsSet("upstream"), c.IsSet("remote")}
	switch {
	case len(slices.DeleteFunc(modes, func(given bool) bool { return !given })) != 1:
		return cmdline.Usagef(c, "give either the server's command after --, or --upstream URL, or --remote URL")
	case c.IsSet("listen") && !c.IsSet("upstream"):
		return cmdline.Usagef(c, "--listen goes with --upstream")
	case (c.IsSet("oauth-client") || c.IsSet("oauth-port")) && !c.IsSet("remote"):
		return cmdline.Usagef(c, "--oauth-client and --oauth-port go with --remote")
	}
	return nil
}

func runProxy(ctx context.Context, c *cli.Context, r *recorder.Recorder, token string) error {
	if c.IsSet("upstream") {
		return proxyHTTP(ctx, c, r)
	}
	peer := mcpproxy.Peer{Reader: c.App.Reader, Writer: c.App.Writer}
	if c.IsSet("remote") {
		return mcpproxy.Remote{
			URL: c.String("remote"), Dir: c.String("state"), Port: int(c.Uint("oauth-port")), Browse: browse,
			ClientID: c.String("oauth-client"), ClientSecret: os.Getenv("RLOG_OAUTH_SECRET"),
		}.Run(ctx, r, peer)
	}
	server := mcpproxy.Command{Args: c.Args().Slice(), Stderr: c.App.ErrWriter, Secrets: proxySecrets(c, token)}
	return server.Run(ctx, r, peer)
}

// browse keeps the browser off stdout, which is the client's. If none starts, the page is in the log.
func browse(page string) {
	if program := os.Getenv("BROWSER"); program != "" && exec.Command(program, page).Run() == nil {
		return
	}
	browser.Stdout = nil
	browser.Stderr = nil
	_ = browser.OpenURL(page)
}

// spareThreads adds processors until restore is called, since a thread that waits for the disk or for stdin
// keeps its share of them for a while.
func spareThreads() (restore func()) {
	before := runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	return func() { runtime.GOMAXPROCS(before) }
}

func serverName(c *cli.Context) string {
	if c.Args().Present() {
		return mcpproxy.Command{Args: c.Args().Slice()}.Name()
	}
	return mcpproxy.Upstream{URL: cmp.Or(c.String("upstream"), c.String("remote"))}.Name()
}

// untilClientLeaves is cmdline.UntilSignal for a stdio proxy, which also ends at a hang-up.
func untilClientLeaves(ctx context.Context) (context.Context, context.CancelFunc) {
	// A client that has gone must not end the proxy before answers under way have their receipts.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := cmdline.UntilSignal(ctx)
	if signal.Ignored(syscall.SIGHUP) { // As under nohup.
		return ctx, stop
	}
	ctx, stopHangUp := signal.NotifyContext(ctx, syscall.SIGHUP)
	return ctx, func() {
		stopHangUp()
		stop()
	}
}

// proxySecrets returns what the server must not find in an environment.
func proxySecrets(c *cli.Context, token string) []string {
	// RLOG_TOKEN may hold another token than the file does.
	secrets := []string{token, strings.TrimSpace(os.Getenv("RLOG_TOKEN")), c.String("webhook")}
	for _, path := range []string{c.String("key"), c.String("token-file")} {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			secrets = append(secrets, path, absolute)
		}
	}
	if strings.HasPrefix(c.String("key"), agentPrefix) { // Whoever reaches the agent can sign.
		secrets = append(secrets, os.Getenv("SSH_AUTH_SOCK"))
	}
	return secrets
}

func recorderOptions(c *cli.Context, token string) (options recorder.Options, err error) {
	if c.Bool("keep") && c.String("log") == "" {
		return options, cmdline.Usagef(c, "--keep goes with --log")
	}
	options = recorder.Options{
		Server: c.String("server"), Console: c.String("console"), Webhook: c.String("webhook"),
		HoldFor: c.Duration("hold-for"),
		Dir:     c.String("state"), AgentID: c.String("agent"), PolicyID: c.String("policy-id"),
		Clear: c.StringSlice("clear"), Keep: c.Bool("keep"), Logger: cmdline.Logger(c, slog.LevelInfo),
	}
	if options.Key, err = readPrivateKey(c.String("key")); err != nil {
		return options, err
	}
	if info, err := os.Stat(c.String("key")); err == nil && info.Mode().IsRegular() {
		options.NextKey = func() (*receipts.PrivateKey, error) { return readPrivateKey(c.String("key")) }
	}
	if options.Approvers, err = readKeys(c.StringSlice("approver-key"), receipts.RoleApprover); err != nil {
		return options, err
	}
	if c.IsSet("policy") {
		if options.Policy, err = readToolPolicy(c.String("policy")); err != nil {
			return options, err
		}
		if options.PolicyID == "" {
			options.PolicyID = filepath.Base(c.String("policy"))
		}
	}
	switch location := c.String("log"); {
	case isURL(location):
		options.Log, err = recorder.LogWith(location, tokenOptions(token, c.String("token-file")))
	case location != "" && errNoEngine != nil:
		err = errNoEngine
	case location != "": // The directory is opened for each round, so that other commands get their turn.
		options.OwnLog = true
		options.LogChanged = treeChanged(location)
		options.Log = func(ctx context.Context) (*client.Log, func() error, error) {
			return dial(ctx, location, toUse)
		}
	}
	return options, err
}

func proxyHTTP(ctx context.Context, c *cli.Context, r *recorder.Recorder) error {
	upstream := mcpproxy.Upstream{URL: c.String("upstream"), BehindTLSProxy: c.Bool("behind-tls-proxy")}
	handler, err := upstream.Handler(r)
	if err != nil {
		return err
	}
	listener, url, err := listenSecurely(c)
	if err != nil {
		return err
	}
	r.Logger().Info("proxying", "url", url)
	return httpserver.Serve(ctx, listener, handler, r.Logger())
}
