package cmdline

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"rlog/internal/disk"
)

// Usagef returns an error about how a command was called.
func Usagef(c *cli.Context, format string, args ...any) error {
	return fmt.Errorf("%s; see %s --help", fmt.Sprintf(format, args...), c.Command.HelpName)
}

func usageError(c *cli.Context, err error, _ bool) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return Usagef(c, "%v", err)
	}
	var names []string
	for _, flag := range c.Command.VisibleFlags() {
		names = append(names, "--"+flag.Names()[0])
	}
	hint := suggest("--"+name, names)
	if hint == "" && len(c.Command.Subcommands) > 0 {
		hint = " (flags go after the command's name)"
	} else if hint == "" && strings.HasPrefix(c.Command.ArgsUsage, "-- ") {
		hint = " (put -- before the command to run)"
	}
	return Usagef(c, "there is no flag %q%s", name, hint)
}

func unknownCommand(c *cli.Context) error {
	var names []string
	for _, command := range c.Command.VisibleCommands() {
		names = append(names, command.Name)
	}
	if name := c.Args().First(); name != "" {
		return Usagef(c, "there is no command %q%s", name, suggest(name, append(names, "--version")))
	}
	return Usagef(c, "name a command: %s", strings.Join(names, ", "))
}

// suggest names the closest of names, if one is close.
func suggest(typed string, names []string) (hint string) {
	best := 0.85
	for _, name := range names {
		likeness := smetrics.JaroWinkler(strings.TrimLeft(typed, "-"), strings.TrimLeft(name, "-"), 0.7, 4)
		if likeness > best {
			best = likeness
			hint = fmt.Sprintf(" (did you mean %s?)", name)
		}
	}
	return hint
}

// explain returns an error as one line that ends with what to do next. rlog's own errors have that
// after a semicolon; those that come straight from the system do not.
func explain(err error, command []string) string {
	line := strings.ReplaceAll(err.Error(), "\n", "; ")
	if strings.Contains(err.Error(), "; ") {
		return line
	}
	return line + "; " + nextStep(err, command)
}

func nextStep(err error, command []string) string {
	_, ofCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, ofNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "install the program, or give its full path"
	case errors.Is(err, disk.ErrLocked):
		return "stop that process first, or name another directory"
	case errors.Is(err, http.ErrSchemeMismatch):
		return "use its http:// address, or have it serve TLS"
	case ofCertificate:
		return "check the address, and have the system trust the certificate's authority"
	case ofNetwork:
		return "check the address, and that the server is running"
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return "check the path"
	case errors.Is(err, syscall.EISDIR):
		return "name a file"
	case errors.Is(err, fs.ErrExist):
		return "it is left as it is, so name a new file"
	case errors.Is(err, fs.ErrPermission):
		return "check its owner and mode, or run this as its owner"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return "free some space, and run this again"
	}
	return fmt.Sprintf("see %s --help", strings.Join(command, " "))
}
