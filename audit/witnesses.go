package audit

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"rlog/internal/witnessclient"
	"rlog/proofs"
)

// A WitnessReport is one witness's own answer.
type WitnessReport struct {
	Name string `json:"name"`
	// Size and Time are those of the newest checkpoint that it has cosigned.
	Size uint64    `json:"size,omitzero"`
	Time time.Time `json:"time,omitzero"`
	// Silent, if set, says why there is no answer.
	Silent string `json:"silent,omitzero"`
	// OnHead says that the answer is its cosignature on the log's head, as it gave none of its own.
	OnHead bool `json:"on_head,omitzero"`

	label      string
	optional   bool
	checkpoint proofs.Checkpoint
	evidence   []byte
}

const witnessTimeout = 10 * time.Second

func (e *examination) askWitnesses(ctx context.Context, l *auditedLog) {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, witness := range l.policy.Witnesses() {
		answer := &WitnessReport{Name: witness.VKey.Name(), label: witness.Label, optional: witness.Optional}
		l.Witnesses = append(l.Witnesses, answer)
		if e.repeats != nil {
			answer.Silent = "it was not asked, as an earlier audit is repeated"
			continue
		}
		asking.Go(func() {
			if err := e.ask(ctx, l, witness, answer); errors.Is(err, fs.ErrNotExist) {
				answer.Silent = "it shows no checkpoint of this log"
			} else if err != nil {
				answer.Silent = err.Error()
			}
		})
	}
	asking.Wait()
	for _, answer := range l.Witnesses {
		if answer.evidence != nil && l.Evidence == nil {
			_ = e.takeEvidence(answer.evidence, "the witness "+answer.Name) // A lying witness must not frame a log.
		}
	}
}

func (e *examination) ask(ctx context.Context, l *auditedLog, witness proofs.Witness, answer *WitnessReport) error {
	remote := witnessclient.New(witness, e.Transport)
	defer remote.Close()
	answer.evidence, _ = remote.Evidence(ctx, l.Origin) // Other makers' witnesses have no such route.
	signed, err := remote.Checkpoint(ctx, l.Origin)
	if err != nil {
		return err
	}
	checkpoint, cosignatures, err := l.policy.OpenCheckpoint(signed)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(cosignatures, func(c proofs.Cosignature) bool { return c.Label == witness.Label })
	if i < 0 || checkpoint.Origin != l.Origin {
		return errors.New("its answer is not a checkpoint of this log that it has cosigned")
	}
	answer.Size = checkpoint.Size
	answer.Time = cosignatures[i].Time
	answer.checkpoint = checkpoint
	return nil
}

// takeEvidence reports the fork that an evidence file shows, or returns why it shows none.
func (e *examination) takeEvidence(text []byte, holder string) error {
	fork, err := e.Trust.VerifyEvidence(text)
	if err != nil {
		return err
	}
	l := e.logNamed(fork.Smaller.Origin)
	l.forked = true
	finding := &Finding{Finding: *fork.Finding()}
	finding.Message += "; " + holder + " holds the evidence"
	e.findAbout(l, finding)
	l.Evidence, err = proofs.ParseEvidence(text)
	return err
}

// logNamed returns the policy's log with the origin of a checkpoint that the policy has verified.
func (e *examination) logNamed(origin string) *auditedLog {
	return e.logs[slices.IndexFunc(e.logs, func(l *auditedLog) bool { return l.Origin == origin })]
}

// compareWitnesses checks that the log's head extends what each witness holds, if that is no larger.
func (e *examination) compareWitnesses(ctx context.Context, l *auditedLog) {
	compared := map[proofs.Tree]bool{}
	for _, answer := range l.Witnesses {
		held := answer.checkpoint
		if answer.Silent == "" && held.Size <= l.Head.Size && !compared[held.Tree] {
			compared[held.Tree] = true
			_ = e.extends(ctx, l, held, "the one that the witness "+answer.Name+" holds")
		}
	}
}
