package tiles

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"rlog/receipts/findings"
)

// Findings about a log's files.
const (
	CodeMissingTile    findings.Code = "missing-tile"
	CodeBadTile        findings.Code = "bad-tile"
	codeMissingEntries findings.Code = "missing-entries"
	codeBadEntries     findings.Code = "bad-entries"
	codeUnverifiable   findings.Code = "unverifiable-entries"
	codeRootMismatch   findings.Code = "root-mismatch"
)

// Damage is a range of entries, from First up to but not including End, with something wrong.
type Damage struct {
	Code       findings.Code
	Level      uint64 // of the tiles, where tiles are damaged
	First, End uint64
}

// Finding puts the damage in words.
func (d Damage) Finding() *findings.Finding {
	entries := fmt.Sprintf("entries %d to %d", d.First, d.End-1)
	if d.End == d.First+1 {
		entries = fmt.Sprintf("entry %d", d.First)
	}
	return findings.Newf(findings.Fails, d.Code, "%s: %s", entries, map[findings.Code]string{
		CodeMissingTile:    fmt.Sprintf("hash tiles of level %d are missing or cut short", d.Level),
		CodeBadTile:        fmt.Sprintf("hash tiles of level %d do not match the signed root", d.Level),
		codeMissingEntries: "missing from the log's entry bundles",
		codeBadEntries:     "the content does not match the signed root",
		codeUnverifiable:   "neither tiles nor bundles give what the signed root stands for",
		codeRootMismatch:   "neither the newest tiles nor the newest bundle give the signed root",
	}[d.Code]).WithHint("the log's operator must restore these files from a backup")
}

type damageList struct {
	mu  sync.Mutex
	all []Damage
}

func (l *damageList) add(d Damage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = appendMerged(l.all, d)
}

func appendMerged(list []Damage, d Damage) []Damage {
	n := len(list) - 1
	if n >= 0 && list[n].Code == d.Code && list[n].Level == d.Level && list[n].First <= d.First &&
		d.First <= list[n].End {
		list[n].End = max(list[n].End, d.End)
		return list
	}
	return append(list, d)
}

// merged returns the damage with adjacent ranges joined, in the order of the log.
func (l *damageList) merged() []Damage {
	l.mu.Lock()
	defer l.mu.Unlock()
	slices.SortFunc(l.all, func(a, b Damage) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Level, b.Level), cmp.Compare(a.First, b.First))
	})
	var merged []Damage
	for _, d := range l.all {
		if d.Code == codeRootMismatch { // It says all that can be said.
			return []Damage{d}
		}
		merged = appendMerged(merged, d)
	}
	slices.SortStableFunc(merged, func(a, b Damage) int { return cmp.Compare(a.First, b.First) })
	return merged
}
