package toolcall

import (
	"cmp"
	"slices"
	"strings"

	"rlog/receipts"
	"rlog/receipts/rawjson"
	"rlog/receipts/sello"
	"rlog/receipts/shapes"
)

const (
	recorderFormat = "rlog/call/v1"
	rootField      = "committed_fields_root"

	decisionDeny = "deny"
	decisionHold = "hold"
)

// Where the formats keep each fact. The first field that is there counts.
var (
	toolFields = []string{
		"tool_name", "tool", "payload.tool_name", "payload.tool", "credentialSubject.action.type", "action_type",
		"payload.action_type", "action.tool_name", "action.tool", "action.action_type", "action.type", "action",
	}
	agentFields = []string{
		"agent_id", "agent_did", "actor", "payload.agent_id", "action.agent_id", "issuer.id", "issuer_id", "issuer",
		sello.FieldAgent,
	}
	decisionFields = []string{"decision", "cedar_decision", "verdict", "payload.decision", "payload.verdict"}
)

// The other formats' words for what a recorder says too.
var (
	decisionWords = map[string]string{
		"block": decisionDeny, "rate_limit": decisionDeny,
		"require_approval": decisionHold, "ask": decisionHold, "defer": decisionHold,
	}
	outcomeWords = map[string]Outcome{"success": OK, "performed": OK, "claimed_performed": OK,
		"failure": Error, "pending": Unknown}
)

// Parse reads a receipt without verifying it. Its errors are of type *findings.Finding.
func Parse(text []byte) (Receipt, error) {
	claim, err := receipts.ParseUnverified(text)
	if err != nil {
		return Receipt{}, err
	}
	r := Receipt{Shape: claim.Shape, Time: claim.Time, Signed: claim.Signed}
	if r.Shape == shapes.Sello {
		return r, r.openSello(text)
	}
	if r.Kind() == Verdict {
		ref, _ := receipts.DecisionRef(text) // It has been parsed.
		r.Ref = ref.Prefixed()
	}
	return r, nil
}

// openSello adds what a Sello receipt says to its fields, if it has been opened.
func (r *Receipt) openSello(text []byte) error {
	body, err := sello.Read(text)
	if body != nil {
		r.Time = body.Time
		r.Signed = body.Fields(r.Signed)
		r.Sello = body
	}
	return err
}

func (r *Receipt) text(name string) string {
	text, _ := r.Signed.Text(name)
	return text
}

// first returns the first of the fields that holds anything but an object or null.
func (r *Receipt) first(names []string) string {
	for _, name := range names {
		text, found := r.Signed.Field(name)
		if found && text != "null" && !strings.HasPrefix(text, "{") {
			return text
		}
	}
	return ""
}

// Recorded reports whether rlog's recorder issued the receipt.
func (r *Receipt) Recorded() bool {
	return r.Shape == shapes.Lesson18 && r.Signed.Is("recorder", recorderFormat)
}

// Kind returns the moment of its call that the receipt records.
func (r *Receipt) Kind() Kind {
	switch {
	case r.Recorded() && r.Signed.Is("recorded_by", ViaSpan):
	case r.Recorded():
		for _, phase := range []Kind{Intent, Result, Refusal} {
			if r.Signed.Is("phase", string(phase)) {
				return phase
			}
		}
	case r.Shape == shapes.Action:
		return Action
	case r.Shape.IsDecision():
		return Verdict
	}
	return Report
}

// Tool names the receipt's tool or action, if it says.
func (r *Receipt) Tool() string {
	if r.Sello != nil {
		return r.Sello.Tool()
	}
	switch r.Shape {
	case shapes.Inspeximus:
		return "write memory"
	case shapes.Tombstone:
		return "delete memory"
	}
	return r.first(toolFields)
}

func (r *Receipt) decision() string {
	if r.Shape == shapes.Lesson18 { // Its other fields are its owner's, and may mean anything.
		return r.text("decision")
	}
	word := strings.ToLower(r.first(decisionFields))
	return cmp.Or(decisionWords[word], word)
}

func (r *Receipt) step(index int) Step {
	s := Step{Index: index, Kind: r.Kind(), Time: r.Time}
	switch s.Kind {
	case Verdict:
		s.Outcome = Approved
		if r.Shape.IsRejection() {
			s.Outcome = Rejected
		}
		s.Person = r.text("approver_id")
		s.Reason = r.text("reason")
	case Refusal:
		s.Outcome = r.refusal()
	case Intent:
		s.Outcome = Unknown
	case Result:
		s.Outcome = cmp.Or(r.statedOutcome(), Unknown)
	default:
		s.Outcome = cmp.Or(r.statedOutcome(), decidedOutcome(r.decision()))
	}
	return s
}

func (r *Receipt) refusal() Outcome {
	switch {
	case r.Signed.Has("rejection_ref"):
		return Rejected
	case r.decision() == decisionHold:
		return Held
	}
	return Denied
}

func (r *Receipt) statedOutcome() Outcome {
	word := r.text("outcome")
	if r.Sello != nil {
		word = string(r.Sello.Status)
	}
	if word == "" {
		word, _ = r.Signed.Field("credentialSubject.outcome.status")
	}
	if slices.Contains(Outcomes, Outcome(word)) {
		return Outcome(word)
	}
	return outcomeWords[word]
}

func decidedOutcome(decision string) Outcome {
	switch decision {
	case decisionDeny:
		return Denied
	case decisionHold:
		return Held
	}
	return Unstated
}

// heldAs returns what all the tries of a held call, and all that cites it, have in common. It is
// empty in a result, and in a call that was never held.
func (r *Receipt) heldAs() string {
	switch r.Kind() {
	case Verdict, Action:
		root, _ := new(rawjson.Buffer).Of(r.Signed.Get("action")).Text(rootField)
		return cmp.Or(root, r.text("action_digest"))
	case Refusal, Intent:
		if r.Signed.Is("decision", decisionHold) {
			return r.text(rootField)
		}
	}
	return ""
}

// Links returns the words by which to find a receipt's fellows. All the receipts of one call are
// joined by a path of shared links.
func (r *Receipt) Links() (links []string) {
	if r.Recorded() {
		links = append(links, r.text("call_id"))
	}
	if held := r.heldAs(); held != "" {
		links = append(links, held)
	}
	return links
}
