package mcpproxy

import (
	"fmt"
	"os"
	"slices"
)

// Environment returns this process's own without the secrets, which it also hides from its children as Run does.
func (c Command) Environment() ([]string, error) {
	if err := hideFromChildren(c.isSecret); err != nil {
		return nil, fmt.Errorf("cannot hide the recorder's environment from the command: %w", err)
	}
	return slices.DeleteFunc(os.Environ(), c.isSecret), nil
}
