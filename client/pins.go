package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	"rlog/api"
	"rlog/internal/disk/trustdir"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// codeWeakerPolicy is the finding that a log names a weaker policy than the one that was pinned.
const codeWeakerPolicy findings.Code = "weaker-policy"

// Pins remembers each log's policy and newest head from its first use, for those who give no trust
// of their own. Each pin is a trust file.
type Pins struct {
	// Dir is empty where there is no place for pins.
	Dir string
	// Logger hears of each new pin, and of one that cannot be saved.
	Logger *slog.Logger
}

func (p *Pins) path(log proofs.VKey) string {
	hash := sha256.Sum256([]byte(log))
	return filepath.Join(p.Dir, fmt.Sprintf("%x.json", hash[:16]))
}

// save goes on after a failure, since a read-only home must not keep receipts from the log.
func (p *Pins) save(log proofs.VKey, pin *proofs.Trust) {
	err := errors.New("this user has no home directory")
	if p.Dir != "" {
		err = trustdir.Save(p.path(log), pin)
	}
	if err != nil {
		p.Logger.Warn("the log's witnesses could not be pinned, so a change to weaker ones would go unnoticed", "error",
			err)
	}
}

// Pin checks the policy that a log names against its pin, and returns the trust by which to judge its
// heads. It follows a change of policy by itself, unless the new one is weaker.
func (p *Pins) Pin(ctx context.Context, l *Log, info *api.Info) (*proofs.Trust, error) {
	claimed := info.CurrentTrust()
	path := p.path(info.VKey)
	pin, err := trustdir.Load(path)
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	if pin != nil && pin.Policy.SameRules(info.Policy) {
		return claimed, nil
	}
	if pin != nil && info.Policy.WeakerThan(pin.Policy) {
		return nil, findings.Newf(findings.Unproven, codeWeakerPolicy,
			"%q has changed to weaker or unknown witnesses (%s) since it was pinned (%s)",
			info.Origin, info.Policy.Describe(), pin.Policy.Describe()).
			WithHint(fmt.Sprintf("once you have confirmed the change, run: rlog trust --log %s --out %s --update",
				l.base, path))
	}
	if pin != nil && pin.Heads[info.Origin] != "" {
		head, found, err := l.currentHead(ctx, info)
		if err != nil {
			return nil, err
		}
		if !found { // Receipts need not wait for the new witnesses. Until they answer, the old pin judges.
			return pin, nil
		}
		claimed.Heads = map[string]string{info.Origin: head.Note}
		if _, err := l.CheckExtends(ctx, info.Origin, pin, claimed); err != nil {
			return nil, err
		}
	}
	p.Logger.Info("pinned the log's witnesses", "log", info.Origin, "policy", info.Policy.Describe(), "file", path)
	p.save(info.VKey, claimed)
	return claimed, nil
}

// isAbsent reports whether there is no pin, as where its directory cannot be made.
func isAbsent(err error) bool {
	_, unopened := errors.AsType[*fs.PathError](err)
	return unopened
}

// Saw moves a log's pin on to a head, if that meets the pinned policy and is larger than the pinned head.
func (p *Pins) Saw(log proofs.VKey, head proofs.Head) {
	pin, err := trustdir.Load(p.path(log))
	if err != nil || head.ExistedBy.IsZero() { // Pin has said what is wrong.
		return
	}
	if _, err := pin.OpenHead([]byte(head.Note)); err != nil || head.Size <= claimedSize(pin.Heads[head.Origin]) {
		return
	}
	pin.Heads = map[string]string{head.Origin: head.Note}
	p.save(log, pin)
}

// pinnedTrust returns the policy that the log names for itself, unless its pin forbids that.
func (l *Log) pinnedTrust(ctx context.Context, info *api.Info) (*proofs.Trust, error) {
	if l.options.Pins == nil {
		return info.CurrentTrust(), nil
	}
	return l.options.Pins.Pin(ctx, l, info)
}

// trustOr returns trust or, if that is nil, pinnedTrust.
func (l *Log) trustOr(ctx context.Context, trust *proofs.Trust) (*proofs.Trust, error) {
	if trust != nil {
		return trust, nil
	}
	info, err := l.Info(ctx)
	if err != nil {
		return nil, err
	}
	return l.pinnedTrust(ctx, info)
}

// pinHead notes a head that has been verified under trust.
func (l *Log) pinHead(trust *proofs.Trust, head proofs.Head) {
	if l.options.Pins == nil {
		return
	}
	for _, log := range trust.Logs() {
		if log.VKey.Name() == head.Origin {
			l.options.Pins.Saw(log.VKey, head)
		}
	}
}
