package proofs

import (
	"fmt"
	"regexp"
)

// Names become file names, on file systems that ignore letter case too.
var memberName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// CheckMemberName reports why a member cannot have this name.
func CheckMemberName(name string) error {
	if !memberName.MatchString(name) {
		return fmt.Errorf(
			"%q cannot be a member's name: use up to 64 lower-case letters, digits, dots, hyphens and underscores",
			name)
	}
	return nil
}
