package cmdline

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"
)

// release is set by the linker in a release's archives.
var release string

func version() string {
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(release, commit(), "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// commit names the commit that Go built from. Go derives no version from tags for a module whose
// name has no dot.
func commit() (name string) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	suffix := ""
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			name = fmt.Sprintf("%.12s", setting.Value)
		} else if setting.Key == "vcs.modified" && setting.Value == "true" {
			suffix = "-dirty"
		}
	}
	return name + suffix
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
		if command.HideHelpCommand = true; len(command.Subcommands) == 0 {
			continue
		}
		// A command that only holds others shows their examples.
		command.Action, command.Description = unknownCommand, "Examples:"
		for _, subcommand := range command.Subcommands {
			if _, examples, found := strings.Cut(subcommand.Description, "Example:"); found {
				command.Description += examples
			}
		}
		prepare(command.Subcommands)
	}
}
