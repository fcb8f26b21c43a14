package plain

import (
	"strconv"
	"strings"
	"time"
)

// everyday has a word for each of the terms that rlog's commands print.
var everyday = map[string]string{
	"head": "snapshot", "heads": "snapshots", "head's": "snapshot’s",
	"checkpoint": "snapshot", "checkpoints": "snapshots",
	"pin": "list", "pins": "lists", "pinned": "trusted", "unpinned": "unknown",
	"member": "organisation", "members": "organisations", "member's": "organisation’s", "members'": "organisations’",
	"cosign": "countersign", "cosigned": "countersigned",
	"cosignature": "countersignature", "cosignatures": "countersignatures",
	"unproven": "not proved",
}

// Reword puts a sentence that a check wrote for the terminal into a page's words. Times and lengths of time
// are spelled out, and asides about commands are dropped. Quoted text is someone else's, and stays as it is.
func Reword(sentence string) string {
	var reworded strings.Builder
	for sentence != "" {
		own, _, _ := strings.Cut(sentence, `"`)
		reworded.WriteString(rewordOwn(own))
		sentence = sentence[len(own):]
		quoted, err := strconv.QuotedPrefix(sentence)
		if err != nil {
			quoted = sentence
		}
		reworded.WriteString(quoted)
		sentence = sentence[len(quoted):]
	}
	return reworded.String()
}

func rewordOwn(text string) string {
	parts := strings.Split(withoutCommands(text), " ")
	for i, part := range parts {
		if word := strings.Trim(part, "(),.:;"); word != "" {
			parts[i] = strings.Replace(part, word, rewordOne(word), 1)
		}
	}
	return strings.Join(parts, " ")
}

func rewordOne(word string) string {
	if better, found := everyday[word]; found {
		return better
	}
	if instant, err := time.Parse(time.RFC3339, word); err == nil {
		return Date(instant)
	}
	if length, err := time.ParseDuration(word); err == nil && strings.HasSuffix(word, "s") {
		return Duration(length)
	}
	return word
}

// withoutCommands ends text before the first aside or later clause that names a command or a flag.
func withoutCommands(text string) string {
	for _, sign := range []string{"rlog ", " --"} {
		at := strings.Index(text, sign)
		if at < 0 {
			continue
		}
		if start := strings.LastIndexAny(text[:at], "(;:,"); start > 0 {
			text = strings.TrimSpace(text[:start])
		}
	}
	return text
}
