// Package health says how a log is doing: in its status and refusals, as metrics, and on its front page.
package health

import (
	"fmt"
	"strings"
	"time"

	"rlog/api"
	"rlog/internal/words"
	"rlog/log/internal/cosigner"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/storage"
)

// A View is a log at one moment.
type View struct {
	Info *api.Info
	// CustomPolicy says that the operator wrote the policy.
	CustomPolicy bool
	Store        *storage.Store
	Cosigner     *cosigner.Cosigner
	// Writable says that the start-up guard has passed, and Restored that the log is a backup's copy.
	Writable, Restored bool
	Stopped            bool
	// Refresh is how often an idle log has its head cosigned afresh.
	Refresh time.Duration
	// KeyChanges counts the entries that members' identity keys have signed.
	KeyChanges uint64
	// HasProofPage says that the log serves one.
	HasProofPage bool
}

// staleAfter is how many refreshes a head may miss before that is a problem.
const staleAfter = 5

// Status returns the log's sizes and problems.
func (v View) Status() *api.Status {
	status := &api.Status{
		Origin: v.Info.Origin, Entries: v.Store.Size(), Policy: v.Info.Policy.Describe(), Sealed: v.Info.Sealed,
	}
	if head := v.newestHead(); head != nil && v.Info.Policy.NeedsWitnesses() {
		status.Witnessed = head.Size
		status.FreshAsOf = head.FreshAsOf
	}
	if fork := v.Cosigner.Fork(); fork != nil {
		status.Forked = true
		status.Problems = append(status.Problems,
			fmt.Sprintf("%s; %s holds the evidence", fork.Finding().Message, fork.Witness))
	}
	switch {
	case v.Stopped:
		status.Problems = append(status.Problems, "the log has stopped")
	case !v.Writable:
		status.Problems = append(status.Problems, v.WhyHeld().Error())
	}
	switch {
	case !v.Info.Policy.NeedsWitnesses():
		status.Problems = append(status.Problems, "the log has no witnesses; add some with rlog witness add")
	case v.Writable && !v.hasQuorum(status.FreshAsOf):
		status.Problems = append(status.Problems, "no quorum of witnesses is cosigning"+v.WitnessProblems())
	}
	return status
}

// newestHead returns nil if there is none.
func (v View) newestHead() *proofs.Head {
	stored := v.Cosigner.Head()
	if stored == nil {
		return nil
	}
	head, err := v.Info.Trust().OpenHead(stored.Note)
	if err != nil {
		return nil
	}
	return &head
}

// hasQuorum reports whether a quorum of witnesses is cosigning, given how fresh the newest head is.
func (v View) hasQuorum(freshAsOf time.Time) bool {
	return !v.Cosigner.Stalled() && time.Since(freshAsOf) <= staleAfter*max(v.Refresh, time.Minute)
}

// WhyHeld returns the refusal of a log that takes no writes yet.
func (v View) WhyHeld() error {
	const advice = "start them, or replace dead ones with rlog witness add and remove"
	switch {
	case !v.Restored:
		return refusal.Errorf(api.CodeWritesHeld, "the log takes no writes until enough witnesses have confirmed "+
			"that it is up to date%s; %s", v.WitnessProblems(), advice)
	case len(v.Info.Policy.Witnesses()) == 0:
		return refusal.Errorf(api.CodeWritesHeld, "this log is a restored backup, and has no witness to confirm "+
			"that it is up to date; if it is, run rlog restore --vouch")
	}
	return refusal.Errorf(api.CodeWritesHeld, "this log is a restored backup, and serves nothing until every witness "+
		"has confirmed that it is up to date%s; %s", v.WitnessProblems(), advice)
}

// WitnessProblems says, in brackets, why witnesses do not cosign.
func (v View) WitnessProblems() string {
	var problems []string
	for _, witness := range v.Info.Policy.Witnesses() {
		if problem := v.Cosigner.Witness(witness.VKey).Problem(); problem != "" {
			problems = append(problems, witness.VKey.Name()+": "+problem)
		}
	}
	tiled := v.Store.Tiled()
	if size := v.Store.Size(); tiled < size {
		entries := words.Count(size-tiled, "entry")
		problems = append(problems, fmt.Sprintf("the tiles of %s are not written yet", entries))
	}
	if len(problems) == 0 {
		return ""
	}
	return " (" + strings.Join(problems, "; ") + ")"
}

// Witnesses returns the policy, and how each witness has fared.
func (v View) Witnesses() *api.Witnesses {
	all := &api.Witnesses{Policy: v.Info.Policy, Custom: v.CustomPolicy}
	for _, witness := range v.Info.Policy.Witnesses() {
		fared := v.Cosigner.Witness(witness.VKey)
		status := api.WitnessStatus{
			NewWitness: api.NewWitness{VKey: witness.VKey, URL: witness.URL.String(), Optional: witness.Optional},
			PerDay:     fared.PerDay,
			Problem:    fared.Problem(),
		}
		if !fared.CosignedAt.IsZero() {
			status.Cosigned = &fared.Size
		}
		all.Witnesses = append(all.Witnesses, status)
	}
	return all
}
