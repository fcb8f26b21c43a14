package cmdline

import (
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// descend follows the names of commands at the start of args. It returns those names, the last
// command named or nil, and the other arguments.
func descend(commands []*cli.Command, args []string) (path []string, command *cli.Command, rest []string) {
	for rest = args; len(rest) > 0; rest = rest[1:] {
		i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(rest[0]) })
		if i < 0 {
			break
		}
		path = append(path, rest[0])
		command = commands[i]
		commands = commands[i].Subcommands
	}
	return path, command, rest
}

// arrange puts arguments in the order that the library needs. It stops reading flags at the first
// argument that is none, and takes an argument beside --help for a topic.
func arrange(commands []*cli.Command, args []string) []string {
	if len(args) > 1 && args[0] == "help" {
		path, command, rest := descend(commands, args[1:])
		if command == nil {
			return rest
		}
		return append(path, "--help")
	}
	path, command, rest := descend(commands, args)
	if command == nil {
		return args
	}
	flags, others := split(command, rest)
	switch {
	case flags.has("version"):
		return []string{"--version"}
	case flags.has("help"), flags.has("h"):
		return slices.Concat(path, flags.words)
	case len(command.Subcommands) > 0 || command.SkipFlagParsing:
		return args
	case flags.lacksValue: // The library says so.
		return slices.Concat(path, flags.words)
	}
	return slices.Concat(path, flags.words, []string{"--"}, others)
}

type givenFlags struct {
	words, names []string
	// lacksValue says that the last word is a flag that takes a value.
	lacksValue bool
}

func (g givenFlags) has(name string) bool { return slices.Contains(g.names, name) }

// A key in base64url has this length, and one in 64 starts with a dash.
const bareKeyLength = 43

// split parts a command's flags, with their values, from its other arguments.
func split(command *cli.Command, args []string) (flags givenFlags, others []string) {
	takesValue := map[string]bool{}
	for _, flag := range command.Flags {
		for _, name := range flag.Names() {
			takesValue[name] = flag.(cli.DocGenerationFlag).TakesValue()
		}
	}
	for ; len(args) > 0; args = args[1:] {
		arg := args[0]
		name := strings.TrimLeft(arg, "-")
		if arg == "--" {
			return flags, append(others, args[1:]...)
		}
		if name == arg || name == "" || (len(arg) == bareKeyLength && !strings.Contains(arg, "=")) {
			others = append(others, arg)
			continue
		}
		if flag, value, joined := strings.Cut(arg, "="); joined {
			arg = flag + "=" + expandHome(value)
		}
		flags.words = append(flags.words, arg)
		flags.names = append(flags.names, name)
		flags.lacksValue = takesValue[name] && len(args) == 1
		if takesValue[name] && len(args) > 1 {
			flags.words = append(flags.words, expandHome(args[1]))
			args = args[1:]
		}
	}
	return flags, others
}

// expandHome does what a shell would have done. An MCP client starts the proxy without one, and
// "~/state" would become a directory named "~".
func expandHome(value string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(value, "~/") {
		return home + value[1:]
	}
	return value
}
