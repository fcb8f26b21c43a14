package witness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

const (
	statusFormat  = "rlog/witness-status/v1"
	servingFormat = "rlog/witness-serving/v1"
)

// Status is a witness's account of itself. None of it is signed.
type Status struct {
	Format string      `json:"format"`
	VKey   proofs.VKey `json:"vkey"`
	Time   time.Time   `json:"time"`
	// Running is false if this was read from the directory, which holds nothing about the peers' answers.
	Running bool         `json:"running"`
	Alarms  []Alarm      `json:"alarms"`
	Logs    []LogStatus  `json:"logs"`
	Peers   []PeerStatus `json:"peers"`
}

// A LogStatus describes one log.
type LogStatus struct {
	Origin  string      `json:"origin"`
	VKey    proofs.VKey `json:"vkey"`
	Contact string      `json:"contact,omitzero"`
	Size    uint64      `json:"size"`
	// Cosigned is when the witness last accepted a checkpoint. It is zero if it never has.
	Cosigned time.Time `json:"cosigned,omitzero"`
	// HasURL says that the witness can ask the log for proofs.
	HasURL bool `json:"has_url"`
	// Alarm is the log's gravest, if any.
	Alarm AlarmKind `json:"alarm,omitzero"`
}

// A PeerStatus describes one peer.
type PeerStatus struct {
	Name     string    `json:"name"`
	KeyID    string    `json:"key_id"`
	Answered time.Time `json:"answered,omitzero"`
	// Heads counts the logs for which the peer shows a head.
	Heads   int    `json:"heads"`
	Problem string `json:"problem,omitzero"`
}

// An AlarmKind says how much is known against a log.
type AlarmKind string

// The kinds of alarm.
const (
	// Fork says that the witness holds evidence.
	Fork AlarmKind = "fork"
	// Unresolved says that two signed checkpoints lack a proof either way. An outage can cause it.
	Unresolved AlarmKind = "unresolved"
)

// An Alarm needs a person's attention.
type Alarm struct {
	Kind   AlarmKind `json:"kind"`
	Origin string    `json:"origin"`
	Since  time.Time `json:"since"`
	Detail string    `json:"detail"`
	// Evidence is the path of the evidence file, relative to the witness's URL.
	Evidence string `json:"evidence,omitzero"`
}

// Status returns how things stand.
func (w *Witness) Status() *Status {
	_ = w.reload() // Gossip reports a configuration that cannot be read.
	inForce := w.inForce.Load()
	status := &Status{Format: statusFormat, VKey: w.vkey, Time: now(), Running: w.lock != nil}
	for _, p := range inForce.peers {
		status.Peers = append(status.Peers,
			PeerStatus{Name: p.VKey.Name(), KeyID: fmt.Sprintf("%08x", p.Verifier.KeyHash())})
	}
	for _, awaited := range inForce.config.Awaited {
		status.Peers = append(status.Peers, PeerStatus{Name: awaited.URL, Problem: "has not joined the log yet"})
	}
	byOrigin := func(a, b *watchedLog) int { return strings.Compare(a.key.Origin, b.key.Origin) }
	for _, log := range slices.SortedFunc(maps.Values(inForce.logs), byOrigin) {
		log.report(status, inForce.peers)
	}
	slices.SortStableFunc(status.Alarms, func(a, b Alarm) int { return cmp.Compare(a.Kind, b.Kind) })
	return status
}

func (l *watchedLog) report(status *Status, peers []*peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := LogStatus{
		Origin:   l.key.Origin,
		VKey:     l.config.VKey,
		Contact:  l.config.Contact,
		Size:     l.latest.Size,
		Cosigned: l.accepted,
		HasURL:   l.address != nil,
	}
	for _, question := range l.questions {
		if question.alarm != "" {
			own.Alarm = Unresolved
			detail := fmt.Sprintf(
				"a signed checkpoint of %d entries, from %s, is neither shown consistent nor a fork: %s", question.Size,
				question.source, question.alarm)
			status.Alarms = append(status.Alarms,
				Alarm{Kind: Unresolved, Origin: own.Origin, Since: question.since, Detail: detail})
		}
	}
	if l.evidence != nil {
		own.Alarm = Fork
		evidencePath := "evidence/" + proofs.OriginHash(own.Origin).String()
		alarm := Alarm{Fork, own.Origin, l.convictedAt, l.fork.Finding().Message, evidencePath}
		status.Alarms = append(status.Alarms, alarm)
	}
	status.Logs = append(status.Logs, own)
	for i, p := range peers {
		view := l.views[p.VKey]
		summary := &status.Peers[i]
		if view == nil {
			continue
		}
		if view.answered.After(summary.Answered) {
			summary.Answered = view.answered
		}
		if view.shown != nil && view.problem == nil {
			summary.Heads++
		}
		if problem := cmp.Or(view.problem, view.tellProblem); problem != nil && summary.Problem == "" {
			summary.Problem = strings.ToValidUTF8(fmt.Sprintf("about %s: %v", own.Origin, problem), "?")
		}
	}
}

// Verdict is Fails if a log has forked, and Unproven if something is unresolved.
func (s *Status) Verdict() findings.Verdict {
	switch {
	case slices.ContainsFunc(s.Alarms, func(alarm Alarm) bool { return alarm.Kind == Fork }):
		return findings.Fails
	case len(s.Alarms) > 0:
		return findings.Unproven
	}
	return receipts.Holds
}

// Age says how long before the status something happened.
func (s *Status) Age(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return max(0, s.Time.Sub(t)).String() + " ago"
}

// State puts the log's state in words.
func (l LogStatus) State() string {
	switch {
	case l.Alarm != "":
		return string(l.Alarm)
	case !l.HasURL:
		return "no alarm; no URL for proofs"
	}
	return "no alarm"
}

// State puts the peer's state in words.
func (p PeerStatus) State() string {
	switch {
	case p.Problem != "":
		return p.Problem
	case p.Answered.IsZero():
		return "not asked"
	case p.Heads == 0:
		return "shows no head"
	}
	return fmt.Sprintf("shows a head for %d of the logs", p.Heads)
}
