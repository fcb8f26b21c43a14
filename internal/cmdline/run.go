// Package cmdline holds what rlog's programs share: flags in any position, exit codes, and output
// that is safe for a terminal.
package cmdline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"rlog/receipts"
	"rlog/receipts/findings"
)

// Streams are a program's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// OSStreams returns the process's own streams.
func OSStreams() Streams { return Streams{os.Stdin, os.Stdout, os.Stderr} }

var exitCodes = map[findings.Verdict]int{
	receipts.Holds:     0,
	findings.Fails:     1,
	findings.CannotRun: 2,
	findings.Unproven:  3,
}

type verdictError findings.Verdict

func (v verdictError) Error() string { return string(v) }

// Verdict returns the error with which an action ends once it has printed its results.
func Verdict(verdict findings.Verdict) error {
	if verdict == receipts.Holds {
		return nil
	}
	return verdictError(verdict)
}

// An ExitCode is the error with which an action ends as a program that it ran did. Nothing is printed.
type ExitCode int

func (e ExitCode) Error() string { return fmt.Sprint("exit status ", int(e)) }

// Run runs app with the arguments after the program's name, and returns the exit code.
func Run(ctx context.Context, app *cli.App, streams Streams, args []string) int {
	out := &checkedWriter{Writer: streams.Out}
	app.Reader = streams.In
	app.Writer = out
	app.ErrWriter = streams.Err
	app.DisableSliceFlagSeparator = true
	app.Version = version()
	app.Commands = append(app.Commands, completionCommand(app.Name))
	if len(args) > 0 && args[0] == completeArgument {
		complete(Printer{out}, app.Commands, args[1:])
		return 0
	}
	app.ExitErrHandler = func(*cli.Context, error) {}
	app.OnUsageError = usageError
	app.Action = unknownCommand
	prepare(app.Commands)
	ctx = context.WithValue(ctx, argumentsKey{}, append([]string{app.Name}, args...))
	err := app.RunContext(ctx, append([]string{app.Name}, arrange(app.Commands, args)...))
	if out.err != nil { // A result that was not written must not pass for one that was.
		err = fmt.Errorf("cannot write the output: %w", out.err)
	}
	if verdict, ok := errors.AsType[verdictError](err); ok {
		return exitCodes[findings.Verdict(verdict)]
	}
	if code, ok := errors.AsType[ExitCode](err); ok {
		return int(code)
	}
	if err != nil {
		path, _, _ := descend(app.Commands, args)
		Printer{streams.Err}.Linef("%s: %s", app.Name, explain(err, append([]string{app.Name}, path...)))
		return exitCodes[findings.CannotRun]
	}
	return 0
}

type argumentsKey struct{}

// Arguments returns the program's name and its arguments, as they were given.
func Arguments(c *cli.Context) []string { return c.Context.Value(argumentsKey{}).([]string) }

// OnCommandLine reports whether a flag was typed, and did not come from the environment or a file.
func OnCommandLine(c *cli.Context, name string) bool {
	return slices.ContainsFunc(Arguments(c), func(argument string) bool {
		flag, _, _ := strings.Cut(argument, "=")
		return flag == "--"+name || flag == "-"+name
	})
}

type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.err = err
	}
	return n, err
}

// Expect checks that the command got between least and most arguments, where a most of -1 sets no
// limit, and each of the named flags.
func Expect(c *cli.Context, least, most int, flags ...string) error {
	for _, name := range flags {
		if !c.IsSet(name) || c.Value(name) == "" {
			return Usagef(c, "--%s is required", name)
		}
	}
	switch count := c.NArg(); {
	case most == 0 && count > 0:
		return Usagef(c, "this command takes no arguments")
	case count < least || (most >= 0 && count > most):
		return Usagef(c, "expected %s", c.Command.ArgsUsage)
	}
	return nil
}

// UntilSignal returns a context that ends on an interrupt or termination. A second one kills.
func UntilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// Listen listens on the address in the flag --listen.
func Listen(c *cli.Context) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(c.Context, "tcp", c.String("listen"))
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen a free address, such as 127.0.0.1:8080", err)
	}
	return listener, nil
}
