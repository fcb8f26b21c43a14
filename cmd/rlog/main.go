// Command rlog runs and uses a transparency log for AI agents' signed receipts.
package main

import (
	"context"
	"os"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
)

func main() { os.Exit(run(context.Background(), cmdline.OSStreams(), os.Args[1:])) }

func run(ctx context.Context, streams cmdline.Streams, args []string) int {
	return cmdline.Run(ctx, &cli.App{
		Name:     "rlog",
		HelpName: "rlog",
		Usage:    "a transparency log for AI agents' signed receipts",
		Description: "Start with: rlog demo\n\n" +
			"Exit codes: 0 it holds; 1 it does not hold, or a receipt was refused; 2 it could not run; 3 unproven.",
		Commands: append(engineCommands(),
			keygenCommand(),
			proxyCommand(),
			signCommand(),
			approveCommand(),
			addCommand(),
			proveCommand(),
			revealCommand(),
			trustCommand(),
			verifyCommand(),
			viewCommand(),
			auditCommand(),
			reconcileCommand(),
			monitorCommand(),
			exportCommand(),
			memberCommand(),
			keyCommand(),
			tokenCommand(),
			witnessCommand(),
			statusCommand(),
			fsckCommand(),
			sealCommand(),
			eraseCommand(),
			retentionCommand(),
			holdCommand(),
		),
	}, streams, args)
}
