package log

import (
	"fmt"
	"strings"

	"rlog/api"
	"rlog/internal/words"
)

// witnessProblems says, in brackets, why witnesses do not cosign.
func (l *Log) witnessProblems() string {
	var problems []string
	for _, witness := range l.Policy().Witnesses() {
		if problem := l.cosigner.Witness(witness.VKey).Problem(); problem != "" {
			problems = append(problems, witness.VKey.Name()+": "+problem)
		}
	}
	tiled := l.store.Tiled()
	if size := l.store.Size(); tiled < size {
		entries := words.Count(size-tiled, "entry")
		problems = append(problems, fmt.Sprintf("the tiles of %s are not written yet", entries))
	}
	if len(problems) == 0 {
		return ""
	}
	return " (" + strings.Join(problems, "; ") + ")"
}

// describeWitnesses returns the policy, and how each witness has fared.
func (l *Log) describeWitnesses() *api.Witnesses {
	state := l.state.Load()
	all := &api.Witnesses{Policy: state.Policy, Custom: state.Custom}
	for _, witness := range state.Policy.Witnesses() {
		fared := l.cosigner.Witness(witness.VKey)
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
