package cmdline

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// The library's own completion runs the command when the line holds "--", and knows no subcommand's
// flags in fish. These scripts only ask the program, through completeArgument.
//
//go:embed completion
var scripts embed.FS

const completeArgument = "__complete"

var shells = []string{"bash", "fish", "zsh"}

func completionCommand(program string) *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a script that completes commands and flags in bash, zsh or fish",
		ArgsUsage: "SHELL",
		Description: fmt.Sprintf(
			"Put the line for your shell in ~/.bashrc, ~/.zshrc or ~/.config/fish/config.fish.\n\nExamples:\n"+
				"   eval \"$(%[1]s completion bash)\"\n   eval \"$(%[1]s completion zsh)\"\n"+
				"   %[1]s completion fish | source", program),
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 || !slices.Contains(shells, c.Args().First()) {
				return Usagef(c, "name a shell: %s", strings.Join(shells, ", "))
			}
			script, err := scripts.ReadFile("completion/" + c.Args().First())
			if err == nil {
				_, err = fmt.Fprint(c.App.Writer, strings.ReplaceAll(string(script), "PROGRAM", program))
			}
			return err
		},
	}
}

// complete prints what the last of words may become, each with a tab and its description. Where it
// prints nothing, shells offer files.
func complete(p Printer, commands []*cli.Command, words []string) {
	if len(words) == 0 {
		return
	}
	before := words[:len(words)-1]
	partial := words[len(words)-1]
	offer := func(word, about string) {
		if strings.HasPrefix(word, partial) {
			fmt.Fprintf(p, "%s\t%s\n", word, strings.ReplaceAll(about, "`", ""))
		}
	}
	if len(before) > 0 && before[0] == "help" {
		before = before[1:]
	}
	_, command, rest := descend(commands, before)
	if command == nil {
		command = &cli.Command{Subcommands: commands}
	}
	switch given, _ := split(command, rest); {
	case given.lacksValue || slices.Contains(rest, "--"):
	case strings.HasPrefix(partial, "-"):
		for _, flag := range command.VisibleFlags() {
			offer("--"+flag.Names()[0], flag.(cli.DocGenerationFlag).GetUsage())
		}
		offer("--help", "show help")
		offer("--version", "print the version")
	case len(rest) > 0:
	case command.Name == "completion":
		for _, shell := range shells {
			offer(shell, "shell")
		}
	default:
		for _, subcommand := range command.VisibleCommands() {
			offer(subcommand.Name, subcommand.Usage)
		}
	}
}
