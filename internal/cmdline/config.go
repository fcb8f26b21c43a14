package cmdline

import (
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"rlog/receipts"
)

// ApplyConfig sets the flags that were not given from the JSON object in the file that flag names.
func ApplyConfig(c *cli.Context, flag string) error {
	path := c.String(flag)
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	settings, err := receipts.ParseObject(receipts.DecodeBytes(text))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, setting := range settings {
		name := string(setting.Name)
		if name == flag ||
			!slices.ContainsFunc(c.Command.Flags, func(f cli.Flag) bool { return f.Names()[0] == name }) {
			return Usagef(c, "%s: there is no setting %q", path, name)
		}
		value, _ := settings.Field(name)
		if kind := setting.Value.Kind(); kind == '{' || kind == '[' || kind == 'n' {
			return Usagef(c, "%s: %q takes a string, a number, true or false", path, name)
		}
		if c.IsSet(name) && c.Value(name) != "" {
			continue
		}
		if err := c.Set(name, value); err != nil {
			return Usagef(c, "%s: %q cannot be %s", path, name, setting.Value)
		}
	}
	return nil
}
