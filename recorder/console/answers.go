package console

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"rlog/internal/disk"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

var (
	decisionsPage = newPage("decisions", nil)
	answerPage    = newPage("answer", nil)
)

// An answer is what a signed approval or rejection says. It holds none of the call's values.
type answer struct {
	Rejected, IsOwn  bool
	By, Reason, Tool string
	At, Until        time.Time
	key              string
	root             receipts.Hash
}

func readAnswer(signed rawjson.Object) *answer {
	text := func(name string) string {
		value, _ := signed.Field(name)
		return value
	}
	instant := func(name string) time.Time {
		t, _ := time.Parse(time.RFC3339, text(name))
		return t
	}
	a := &answer{
		Rejected: signed.Is("type", shapes.RejectionType),
		By:       text("approver_id"),
		Reason:   text("reason"),
		Tool:     text("action.tool_name"),
		At:       instant("approved_at"),
		Until:    instant("expires_at"),
		key:      text("approver_key"),
	}
	if a.Rejected {
		a.At = instant("rejected_at")
	}
	action, _ := receipts.ParseObject(signed.Get("action"))
	a.root, _ = committed.Root(action)
	return a
}

// answersFile holds a copy of each of an approver's decisions. A recorder keeps only those that it acts on.
func answersFile(dir string, key receipts.PublicKey) string {
	return filepath.Join(dir, ownDir, key.Hash().String()+".decisions")
}

// remember starts the line with its line feed, so that one cut short by a crash spoils no other.
func remember(dir string, key receipts.PublicKey, signed []byte) error {
	file, err := os.OpenFile(answersFile(dir, key), os.O_WRONLY|os.O_APPEND|os.O_CREATE, disk.PrivateFile)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte("\n"), signed...))
	return errors.Join(err, file.Sync(), file.Close())
}

const mostAnswers = 100

// ownAnswers returns the newest decisions of the approver who is signed in, newest first.
func ownAnswers(v *visit) ([]*answer, error) {
	var answers []*answer
	for _, dir := range v.dirs {
		text, err := os.ReadFile(answersFile(dir, v.Approver.Key.Public))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		lines := bytes.Split(text, []byte("\n"))
		for _, line := range slices.Backward(lines[max(len(lines)-mostAnswers, 0):]) {
			if signed, err := receipts.UnverifiedFields(line); err == nil {
				answers = append(answers, readAnswer(signed))
			}
		}
	}
	slices.SortStableFunc(answers, func(a, b *answer) int { return b.At.Compare(a.At) })
	return answers[:min(len(answers), mostAnswers)], nil
}

func (c *Console) showDecisions(v *visit) error {
	answers, err := ownAnswers(v)
	if err != nil {
		return err
	}
	return render(v, decisionsPage, answers)
}

// showOwnAnswer stands in for a call that is no longer held, if this approver decided it.
func (c *Console) showOwnAnswer(v *visit) error {
	answers, err := ownAnswers(v)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(
		answers,
		func(a *answer) bool { return strings.HasPrefix(a.root.String(), v.PathValue("id")) },
	)
	if i < 0 {
		return errNotHeld
	}
	answers[i].IsOwn = true
	return render(v, answerPage, answers[i])
}
