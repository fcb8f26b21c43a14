package witness

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"rlog/internal/textfile"

	"rlog/proofs"
)

// MaxLogList bounds a log list. It has room for some 50,000 logs.
const MaxLogList = 16 << 20

const logListHeader = "logs/v0"

// logListOrder says which keywords may follow each.
var logListOrder = map[string][]string{
	"":            {logListHeader},
	logListHeader: {"vkey"},
	"vkey":        {"origin", "qpd"},
	"origin":      {"qpd"},
	"qpd":         {"contact"},
	"contact":     {"vkey"},
}

// ParseLogList reads a log list in the format of witness-network.org.
func ParseLogList(data []byte) ([]Log, error) {
	if len(data) > MaxLogList {
		return nil, fmt.Errorf("a log list may have at most %d MiB", MaxLogList>>20)
	}
	var logs []Log
	previous := ""
	number := 0
	for line := range strings.Lines(textfile.UnixText(data)) {
		number++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		keyword := line
		value := ""
		if i := strings.IndexFunc(line, unicode.IsSpace); i >= 0 {
			keyword = line[:i]
			value = strings.TrimSpace(line[i:])
		}
		var err error
		switch expected := logListOrder[previous]; {
		case !utf8.ValidString(line):
			err = errors.New("not UTF-8; save the list as UTF-8")
		case !slices.Contains(expected, keyword), keyword == logListHeader && value != "":
			err = fmt.Errorf("expected %s", strings.Join(expected, " or "))
		case keyword == logListHeader:
		case value == "":
			err = fmt.Errorf("%s lacks its value", keyword)
		case keyword == "vkey":
			logs = append(logs, Log{})
			fallthrough
		default:
			err = logs[len(logs)-1].set(keyword, value)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		previous = keyword
	}
	if expected := logListOrder[previous]; !slices.Contains(expected, "vkey") {
		return nil, fmt.Errorf("the list ends where %s is expected; fetch it again", strings.Join(expected, " or "))
	}
	return logs, nil
}

func (l *Log) set(keyword, value string) error {
	switch keyword {
	case "vkey":
		l.VKey = proofs.VKey(value)
	case "origin":
		l.Origin = value
	case "contact":
		l.Contact = value
		return nil
	case "qpd":
		// It is not enforced: anyone can replay a log's request, and could thus spend its allowance.
		if perDay, err := strconv.ParseFloat(value, 64); err != nil || !(perDay > 0) || math.IsInf(perDay, 0) {
			return errors.New("qpd must be a number of requests a day")
		}
		return nil
	}
	_, _, err := l.parse()
	return err
}
