package cmdline

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"rlog/internal/words"
)

// A Printer writes text that may come from users. Nothing in that text can move the cursor, start
// a line or turn the direction of writing. Run notices failed writes.
type Printer struct{ io.Writer }

// Out returns the printer for results.
func Out(c *cli.Context) Printer { return Printer{c.App.Writer} }

// Err returns the printer for progress and hints.
func Err(c *cli.Context) Printer { return Printer{c.App.ErrWriter} }

// Logger returns the logger for a command's stderr.
func Logger(c *cli.Context, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(c.App.ErrWriter, &slog.HandlerOptions{Level: level}))
}

// Linef prints one line.
func (p Printer) Linef(format string, args ...any) {
	fmt.Fprintln(p.Writer, words.Escape(fmt.Sprintf(format, args...)))
}

// PrintJSON prints a value for programs, as it is encoded.
func PrintJSON[T any](p Printer, value T) error {
	err := json.MarshalWrite(escaper{p.Writer}, value,
		jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err == nil {
		_, err = fmt.Fprintln(p.Writer)
	}
	return err
}

// An escaper makes JSON harmless to a terminal. The encoder writes whole tokens, so it splits no rune.
type escaper struct{ out io.Writer }

func (e escaper) Write(text []byte) (int, error) {
	_, err := io.WriteString(e.out, words.EscapeLines(string(text)))
	return len(text), err
}
