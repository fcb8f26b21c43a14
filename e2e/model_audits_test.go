package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"rlog/audit"
	"rlog/internal/testkit"
)

// auditInSteps audits with a state, which is shown only the receipts that are new to it, and must find
// what an audit of all the receipts finds.
func (l *life) auditInSteps() {
	for _, m := range l.members {
		l.flush(m)
	}
	l.updateTrust()
	var period []string
	if len(l.marks) > 0 && l.coin() {
		period = []string{pick(l, []string{"--from", "--to"}), pick(l, l.marks)}
	}
	files := l.receiptFiles()
	newer, lines := l.unseenLines(files)
	full := l.auditReport(l.audit(files, period...))
	stepwise := l.auditReport(l.audit(newer, append(period, "--state", "audits")...))
	if got, want := gist(stepwise), gist(full); got != want {
		l.t.Fatalf("with a state, the audit gives\n%s\nand with all receipts\n%s", got, want)
	}
	if !strings.Contains(fmt.Sprint(stepwise.NotChecked), "the state stays as it was") {
		maps.Copy(l.audited, lines)
	}
}

// receiptFiles lists the members' files one by one, with their statements, and a cheat's if it has come out.
func (l *life) receiptFiles() []string {
	patterns := []string{"contoso*.jsonl", "fabrikam*.jsonl", "*.state/*.jsonl"}
	l.cheatIsOut = l.cheatIsOut || (l.cheated && l.coin())
	if l.cheatIsOut {
		patterns = append(patterns, "side.jsonl", "twin.jsonl")
	}
	var files []string
	for _, pattern := range patterns {
		files = append(files, testkit.Must(filepath.Glob(l.path(pattern)))...)
	}
	return files
}

// unseenLines writes the lines of each file that the state has not been shown, under names that come again.
func (l *life) unseenLines(files []string) (newer []string, lines map[string]bool) {
	lines = map[string]bool{}
	for i, file := range files {
		var text []byte
		for line := range bytes.Lines(testkit.ReadFile(l.t, file)) {
			if !l.audited[string(line)] {
				lines[string(line)] = true
				text = append(text, line...)
			}
		}
		newer = append(newer, l.write(fmt.Sprint("newer-", i, ".json"), text))
	}
	return newer, lines
}

func (l *life) auditReport(args []string) *audit.Report {
	l.t.Helper()
	codes := []int{0, 3}
	if l.cheated {
		codes = append(codes, 1)
	}
	report := new(audit.Report)
	testkit.NoError(l.t, json.Unmarshal([]byte(l.among(codes, append(args, "--json")...).Stdout), report))
	return report
}

// gist is a report without the places, which name the files of each audit.
func gist(report *audit.Report) string {
	lines := []string{string(report.Verdict)}
	for _, m := range report.Members {
		lines = append(lines,
			fmt.Sprint(m.Name, " ", m.Verdict, m.Logged, m.NotShown, m.NeverLogged, m.Pending, len(m.Chains)))
	}
	for _, f := range report.Findings {
		about := fmt.Sprint(f.Code, " ", f.Verdict, " ", f.Member, " ", f.Log, " ", f.IDs, " ", len(f.Consequences))
		// Either branch of a fork may be the one that comes second, and a run ends with its file.
		if len(f.Indexes) == 0 || f.Code == "fork" {
			lines = append(lines, about)
			continue
		}
		for _, indexes := range f.Indexes {
			for index := indexes.First; index <= indexes.Last; index++ {
				lines = append(lines, fmt.Sprint(about, " ", index))
			}
		}
	}
	slices.Sort(lines[1:])
	return strings.Join(lines, "\n")
}

// stateComplete proves a booking with a statement. That needs each of the member's logs at a URL, so only one.
func (l *life) stateComplete() {
	b := pick(l, l.bookings)
	if len(l.logs) > 1 || b.erased {
		return
	}
	l.flush(b.member)
	l.updateTrust()
	proof := l.proveComplete(b.member, b.id)
	l.rlog(0, "verify", "--trust", "trust", "--complete", "--where", "booking_id="+b.id, proof)
	l.proofs = append(l.proofs, lifeProof{proof, b.log})
}

func (l *life) proveComplete(m *lifeMember, booking string) (proof string) {
	proof = l.newName("proof")
	prove := []string{"prove", "--log", l.log().dir, "--trust", "trust", "--complete", "--sign", m.key}
	l.rlog(0, slices.Concat(prove, []string{"--where", "booking_id=" + booking, "--out", proof}, l.filesOf(m))...)
	return proof
}
