// Command rlog runs and uses a transparency log for AI agents' signed receipts.
package main

import (
	"context"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/cmdline/gcpace"
)

func main() {
	gcpace.Start()
	os.Exit(run(context.Background(), cmdline.OSStreams(), os.Args[1:]))
}

func run(ctx context.Context, streams cmdline.Streams, args []string) int {
	return cmdline.Run(ctx, &cli.App{
		Name:     "rlog",
		HelpName: "rlog",
		Usage:    "a transparency log for AI agents' signed receipts",
		Description: "Exit codes: 0 it holds; 1 it does not hold, or a receipt was refused; 2 it could not run; " +
			"3 unproven.\n\n" +
			"Examples:\n   rlog demo\n   rlog verify --help",
		Commands: useProfile(commands()...),
	}, streams, args)
}

func commands() []*cli.Command {
	engine := engineCommands()
	isDemo := func(c *cli.Command) bool { return c.Name == "demo" }
	demo := engine[slices.IndexFunc(engine, isDemo)]
	return slices.Concat(
		[]*cli.Command{demo},
		cmdline.Group("For agents' owners", keygenCommand(), recordCommand(), proxyCommand(), signCommand(),
			callsCommand(), consoleCommand(), approveCommand(), selloCommand()),
		cmdline.Group("For members of a log", joinCommand(), addCommand(), proveCommand(), pageCommand(),
			revealCommand(), keyCommand(), tokenCommand(), monitorCommand(), exportCommand(), eraseCommand()),
		cmdline.Group("For customers and auditors", verifyCommand(), viewCommand(), trustCommand(), refreshCommand(),
			auditCommand(), reconcileCommand()),
		cmdline.Group("For operators", slices.Concat(slices.DeleteFunc(engine, isDemo), []*cli.Command{
			memberCommand(), witnessCommand(), statusCommand(), fsckCommand(), sealCommand(), retentionCommand(),
			holdCommand(),
		})...),
	)
}
