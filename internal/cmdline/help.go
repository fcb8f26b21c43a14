package cmdline

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"
)

// release is set by the linker in a release's archives.
var release string

func version() string {
	name := release
	if info, ok := debug.ReadBuildInfo(); ok && name == "" {
		name = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// Group lists commands under a heading in the program's help. Headings are sorted.
func Group(heading string, commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		command.Category = heading
	}
	return commands
}

func prepare(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = usageError
		command.HideHelpCommand = true
		if len(command.Subcommands) == 0 {
			continue
		}
		// A command that only holds others shows their examples.
		command.Action = unknownCommand
		command.Description = "Examples:"
		for _, subcommand := range command.Subcommands {
			if _, examples, found := strings.Cut(subcommand.Description, "Example:"); found {
				command.Description += examples
			}
		}
		prepare(command.Subcommands)
	}
}
