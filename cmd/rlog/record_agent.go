package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/web/httpserver"
	"rlog/recorder"
	"rlog/recorder/mcpproxy"
)

// recordAgent serves the recorder for as long as the command runs, with a token that ends with it.
func recordAgent(c *cli.Context, r *recorder.Recorder, logToken string) error {
	address := "127.0.0.1:0"
	if c.IsSet("listen") {
		address = c.String("listen")
	}
	token := rand.Text()
	service, err := newRecorderService(r, c.String("state"), address, token)
	if err != nil {
		return err
	}
	defer service.traces.Close()
	// A signal does not stop the service, since an agent sends its last spans as it ends.
	ctx, stop := context.WithCancel(c.Context)
	served := make(chan error, 1)
	go func() { served <- httpserver.Serve(ctx, service.listener, service.handler, r.Logger()) }()
	code, err := runAgent(c, agentSettings(service.url, token), proxySecrets(c, logToken))
	stop()
	if err := errors.Join(err, <-served); err != nil {
		return err
	}
	if !r.Used() {
		r.Logger().Warn("the agent reported no tool call; if it made any, wrap its tools (rlog record --wrapper), " +
			"or have it export traces over OTLP/HTTP and flush them before it exits")
	}
	if code != 0 {
		return cmdline.ExitCode(code)
	}
	return nil
}

// exporterDefaults keep OpenTelemetry's SDKs from dropping spans, unless the user has chosen otherwise.
var exporterDefaults = [][2]string{
	{"OTEL_TRACES_SAMPLER", "always_on"},
	{"OTEL_BSP_MAX_QUEUE_SIZE", "65536"},
	{"OTEL_BSP_SCHEDULE_DELAY", "200"},
}

// agentSettings lead the wrappers and OpenTelemetry's exporters to the recorder.
func agentSettings(url, token string) []string {
	settings := []string{"RLOG_RECORDER=" + url, "RLOG_RECORDER_TOKEN=" + token}
	address, overTCP := strings.CutPrefix(url, "http://")
	if !overTCP {
		return settings
	}
	for _, setting := range exporterDefaults {
		settings = append(settings, setting[0]+"="+cmp.Or(os.Getenv(setting[0]), setting[1]))
	}
	settings = append(settings,
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+url+"/v1/traces",
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=Bearer%20"+token)
	return append(settings, withoutWebProxy(address)...)
}

// withoutWebProxy keeps spans and the token from a web proxy, to which Python sends even what is for loopback.
func withoutWebProxy(address string) []string {
	either := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name))) }
	direct := either("no_proxy")
	if cmp.Or(either("http_proxy"), either("all_proxy")) == "" || direct == "*" {
		return nil
	}
	host, _, _ := net.SplitHostPort(address) // It is the listener's own.
	direct = strings.TrimPrefix(direct+","+host, ",")
	return []string{"no_proxy=" + direct, "NO_PROXY=" + direct}
}

// runAgent returns the agent's exit code, as a shell would give it.
func runAgent(c *cli.Context, settings, secrets []string) (code int, _ error) {
	environment, err := mcpproxy.Command{Secrets: secrets}.Environment()
	if err != nil {
		return 0, err
	}
	agent := exec.Command(c.Args().First(), c.Args().Tail()...)
	agent.Env = append(environment, settings...)
	// The very files, so that the agent still has its terminal.
	agent.Stdin = os.Stdin
	agent.Stdout = os.Stdout
	agent.Stderr = os.Stderr
	signals := make(chan os.Signal, 4)
	for _, caught := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE} {
		if !signal.Ignored(caught) { // As under nohup, where the agent must ignore it too.
			signal.Notify(signals, caught)
		}
	}
	defer signal.Stop(signals)
	if err := agent.Start(); err != nil {
		return 0, fmt.Errorf("cannot start the agent: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- agent.Wait() }()
	for {
		select {
		case received := <-signals:
			if isForAgent(received) {
				_ = agent.Process.Signal(received) // It may have ended.
			}
		case err := <-ended:
			if agent.ProcessState == nil {
				return 0, err
			}
			return exitCode(agent.ProcessState), nil
		}
	}
}

func isForAgent(received os.Signal) bool {
	if received != os.Interrupt {
		return received != syscall.SIGPIPE
	}
	// A terminal sends Ctrl-C to the agent itself.
	terminal, err := os.Open("/dev/tty")
	if err == nil {
		terminal.Close()
	}
	return err != nil
}

func exitCode(ended *os.ProcessState) int {
	if status, known := ended.Sys().(syscall.WaitStatus); known && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return ended.ExitCode()
}
