package proofpage

import (
	"cmp"
	"slices"
	"time"

	"rlog/internal/web/markup"
	"rlog/internal/web/plain"
	"rlog/receipts/toolcall"
)

// A mood is the look of an outcome. It is no verdict: the receipts of a refused call verify too.
type mood string

const (
	neutral mood = "neutral"
	done    mood = "done"
	stopped mood = "stopped"
	waiting mood = "waiting"
)

// An ending is an outcome in a customer's words: a label, and the last step of the story.
type ending struct {
	mood        mood
	label, step string
}

var endings = map[toolcall.Outcome]ending{
	toolcall.OK:            {done, "Done", "The tool reported success."},
	toolcall.Error:         {stopped, "Failed", "The tool reported an error."},
	toolcall.NotRun:        {stopped, "Not carried out", "The call never reached the tool."},
	toolcall.Denied:        {stopped, "Refused", "The organisation’s rules did not allow it. It was not carried out."},
	toolcall.Rejected:      {stopped, "Rejected", "A person said no, so it was not allowed to go ahead."},
	toolcall.Held:          {waiting, "Held for approval", "The organisation’s rules need a person to approve this."},
	toolcall.Approved:      {waiting, "Approved only", "Nothing here shows that it was then carried out."},
	toolcall.Unknown:       {waiting, "Unconfirmed", "It may or may not have taken effect."},
	toolcall.Started:       {waiting, "Started", "The tool took it on, to finish later."},
	toolcall.InputRequired: {waiting, "Answered with a question", "The tool needed more before it could act."},
	toolcall.Unstated:      {neutral, "Recorded", "The receipt does not say how the call ended."},
}

func endingOf(outcome toolcall.Outcome) ending {
	return cmp.Or(endings[outcome], endings[toolcall.Unknown])
}

// A moment is one line of a call's story.
type moment struct {
	mood        mood
	title, note markup.HTML
	at          time.Time
}

func endingAt(outcome toolcall.Outcome, at time.Time) moment {
	end := endingOf(outcome)
	return moment{end.mood, text(end.label), text(end.step), at}
}

// story tells a call in order: asked, held, approved or rejected, and how it ended.
func (c *card) story() (story []moment) {
	if first := c.Steps[0]; first.Kind == toolcall.Intent || first.Kind == toolcall.Refusal {
		story = append(story, c.asked())
	}
	var told toolcall.Outcome
	unapproved := c.Approver == ""
	for i, step := range c.Steps {
		if unapproved && citesApproval(c.entries[i]) {
			unapproved = false
			story = append(story, moment{mood: waiting, title: "Approval not shown",
				note: "It cites an approval that is not in these files."})
		}
		switch {
		case step.Kind == toolcall.Verdict:
			story = append(story, decided(step, c.entries[i]))
		case step.Kind != toolcall.Intent && step.Kind != toolcall.Action && step.Outcome != told:
			story = append(story, endingAt(step.Outcome, step.Time))
			told = step.Outcome
		}
	}
	if told != c.Outcome {
		story = append(story, c.conclusion())
	}
	return story
}

func (c *card) asked() moment {
	asked := moment{mood: neutral, title: "Asked", at: c.Time}
	if isName(c.Agent, c.entries[0]) {
		asked.title = markup.Format("Asked by the agent %s", value(c.Agent))
	}
	if c.Decision == "allow" {
		asked.note = "The organisation’s rules allowed it without a person’s approval."
	}
	return asked
}

// conclusion tells an outcome that no result of the tool's has told.
func (c *card) conclusion() moment {
	action := slices.IndexFunc(c.Steps, func(s toolcall.Step) bool { return s.Kind == toolcall.Action })
	if action >= 0 && c.Outcome == toolcall.OK {
		return moment{done, "Done", "The agent recorded that it did what was approved.", c.Steps[action].Time}
	}
	return endingAt(c.Outcome, time.Time{})
}

// isName is false for the id that a signer has by default: its own key, which means nothing to a reader.
func isName(id string, e *entry) bool { return id != "" && id != e.Receipt.Key.String() }

func citesApproval(e *entry) bool {
	return e.Receipt.Signed.Has("approval_ref") || e.Receipt.Signed.Has("parent_approval_ref")
}

func decided(step toolcall.Step, e *entry) moment {
	person := markup.HTML("a person whose name is not given")
	if isName(step.Person, e) {
		person = value(step.Person)
	}
	told := moment{mood: done, at: step.Time, title: "Approved by " + person}
	if step.Outcome == toolcall.Rejected {
		told.mood = stopped
		told.title = "Rejected by " + person
	}
	key := "key"
	if e.Receipt.Shape.IsPasskey() {
		key = "passkey"
	}
	told.note = markup.Format("Signed with an approver’s %s of %s.", key, signerHTML(e.Receipt))
	if step.Reason != "" {
		told.note += markup.Format(" The reason given: %s", markup.Prose(step.Reason))
	}
	return told
}

func (m moment) html() markup.HTML {
	return markup.Format(`<li class="%s"><strong>%s</strong>%s<span class="soft">%s</span></li>`, m.mood, m.title,
		markup.If(!m.at.IsZero(), markup.Format(` <time class="soft">%s</time>`, plain.Date(m.at))), m.note)
}

// value shows someone else's short text inside one of the page's own sentences.
func value(theirs string) markup.HTML {
	return markup.Format(`<span class="value">%s</span>`, markup.Quoted(clip(theirs)))
}
