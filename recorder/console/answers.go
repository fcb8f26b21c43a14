package console

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/disk"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/shapes"
	"rlog/recorder"
	"rlog/recorder/calls"
)

var (
	decisionsPage = newPage("decisions", nil)
	answerPage    = newPage("answer", callFuncs, "call-parts")
)

// An answer is what a signed approval or rejection says.
type answer struct {
	Rejected, IsOwn  bool
	By, Reason, Tool string
	At, Until        time.Time
	// Left is how long an approval still serves, unless it IsUsed.
	Left   time.Duration
	IsUsed bool

	key       string
	root, ref receipts.Hash
}

func readAnswer(receipt []byte, now time.Time) *answer {
	signed, _ := receipts.UnverifiedFields(receipt) // The recorder verifies it, and drops it if it is no good.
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
	a.Left = max(a.Until.Sub(now), 0)
	a.ref, _ = receipts.DecisionRef(receipt)
	action, _ := receipts.ParseObject(signed.Get("action"))
	a.root, _ = committed.Root(action)
	return a
}

// answersFile holds a copy of each of an approver's decisions. A recorder keeps only those that it acts on.
func answersFile(dir string, key receipts.PublicKey) string {
	return filepath.Join(dir, ownDir, key.Hash().String()+".decisions")
}

// A keptAnswer is a line of that file. It has none of the call's values, so that erasing them leaves no copy.
type keptAnswer struct {
	CallID  string         `json:"call_id"`
	Receipt jsontext.Value `json:"receipt"`
}

// remember starts the line with its line feed, so that one cut short by a crash spoils no other.
func remember(dir string, key receipts.PublicKey, kept keptAnswer) error {
	line, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(answersFile(dir, key), os.O_WRONLY|os.O_APPEND|os.O_CREATE, disk.PrivateFile)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte("\n"), line...))
	return errors.Join(err, file.Sync(), file.Close())
}

const mostAnswers = 100

// An ownAnswer is a decision of the approver who is signed in, with the arguments that they saw.
type ownAnswer struct {
	*answer
	Arguments []shownValue
	// Sealed says that the arguments are erased or missing.
	Sealed bool
	callID string
}

// ID names the call as it was held.
func (a *ownAnswer) ID() string { return recorder.HoldID(a.root) }

// Gist tells the call from others in a list.
func (a *ownAnswer) Gist() []value { return gistOf(a.Arguments) }

// ownAnswers returns the newest decisions of the approver who is signed in, newest first.
func ownAnswers(v *visit) ([]*ownAnswer, error) {
	var answers []*ownAnswer
	for _, dir := range v.dirs {
		text, err := os.ReadFile(answersFile(dir, v.Approver.Key.Public))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		lines := bytes.Split(text, []byte("\n"))
		for _, line := range slices.Backward(lines[max(len(lines)-mostAnswers, 0):]) {
			var kept keptAnswer
			if json.Unmarshal(line, &kept) == nil && kept.CallID != "" {
				own := &ownAnswer{answer: readAnswer(kept.Receipt, v.now), callID: kept.CallID}
				own.IsOwn = true
				answers = append(answers, own)
			}
		}
	}
	slices.SortStableFunc(answers, func(a, b *ownAnswer) int { return b.At.Compare(a.At) })
	return answers[:min(len(answers), mostAnswers)], nil
}

// addCalls looks up what was decided. An approver learns whether their approval was used, and nothing of the result.
func (c *Console) addCalls(v *visit, answers []*ownAnswer, longest int) error {
	return c.history.use(func(all *calls.History) error {
		for _, a := range answers {
			a.Sealed = true
			for call, err := range all.List(v.Context(), calls.Query{ID: a.callID, Limit: 1}) {
				if err != nil {
					return err
				}
				a.Arguments = showPart(call, argumentsPart, longest)
				a.Sealed = a.Arguments == nil
				a.IsUsed = slices.ContainsFunc(call.Receipts, func(r *calls.Receipt) bool {
					return recorder.Record{Object: r.Signed}.ApprovalRef() == a.ref.Prefixed()
				})
			}
		}
		return nil
	})
}

func (c *Console) showDecisions(v *visit) error {
	answers, err := ownAnswers(v)
	if err != nil {
		return err
	}
	if err := c.addCalls(v, answers, longestInGist); err != nil {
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
	i := slices.IndexFunc(answers, func(a *ownAnswer) bool { return a.ID() == v.PathValue("id") })
	if i < 0 {
		return errNotHeld
	}
	if err := c.addCalls(v, answers[i:i+1], longestValue); err != nil {
		return err
	}
	return render(v, answerPage, answers[i])
}
