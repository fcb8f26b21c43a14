package plain

import (
	"fmt"
	"strings"
)

// Quorum puts the description of a witness policy, as Policy.Describe gives it, into a sentence.
func Quorum(description string) string {
	rule, strength, _ := strings.Cut(description, ": ")
	rule, hasQuorum := strings.CutPrefix(rule, "quorum ")
	if !hasQuorum {
		return "This log needs no witnesses, so nothing stops it from showing two histories."
	}
	sentence := "An entry counts once it is confirmed by " + rule + " witnesses."
	var lying int
	if _, err := fmt.Sscanf(strength, "bears %d lying", &lying); err != nil {
		return sentence + " That is too few to stop the log from showing two histories."
	}
	return sentence + fmt.Sprintf(" To show two histories, the log would need %d of them to lie.", lying+1)
}
