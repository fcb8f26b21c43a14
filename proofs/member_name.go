package proofs

import (
	"fmt"
	"strings"
)

// Names become file names, on file systems that ignore letter case too.
// Package regexp would add a twentieth to the proof page.
const (
	nameStart   = "abcdefghijklmnopqrstuvwxyz0123456789"
	nameRest    = nameStart + "._-"
	maxNameSize = 64
)

// CheckMemberName reports why a member cannot have this name.
func CheckMemberName(name string) error {
	if strings.IndexAny(name, nameStart) != 0 || strings.Trim(name, nameRest) != "" || len(name) > maxNameSize {
		return fmt.Errorf(
			"%q cannot be a member's name: use up to 64 lower-case letters, digits, dots, hyphens and underscores",
			name)
	}
	return nil
}
