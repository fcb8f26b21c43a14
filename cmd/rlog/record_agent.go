package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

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
	err = runAgent(c, agentSettings(service.url, token), proxySecrets(c, logToken))
	stop()
	return errors.Join(err, <-served)
}

// agentSettings lead the wrappers and OpenTelemetry's exporters to the recorder.
func agentSettings(url, token string) []string {
	settings := []string{"RLOG_RECORDER=" + url, "RLOG_RECORDER_TOKEN=" + token}
	if !strings.HasPrefix(url, "http://") {
		return settings
	}
	return append(settings,
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+url+"/v1/traces",
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=Bearer%20"+token)
}

func runAgent(c *cli.Context, settings, secrets []string) error {
	environment, err := mcpproxy.Command{Secrets: secrets}.Environment()
	if err != nil {
		return err
	}
	agent := exec.Command(c.Args().First(), c.Args().Tail()...)
	agent.Env = append(environment, settings...)
	// The very files, so that the agent still has its terminal.
	agent.Stdin = os.Stdin
	agent.Stdout = os.Stdout
	agent.Stderr = os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	if err := agent.Start(); err != nil {
		return fmt.Errorf("cannot start the agent: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- agent.Wait() }()
	for {
		select {
		case received := <-signals:
			if received != os.Interrupt { // A terminal sends Ctrl-C to the agent itself.
				_ = agent.Process.Signal(received) // It may have ended.
			}
		case err := <-ended:
			if err != nil {
				return fmt.Errorf("the agent failed: %w", err)
			}
			return nil
		}
	}
}
