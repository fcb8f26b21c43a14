package client

import (
	"context"

	"rlog/receipts"
)

// signers tells whose a key is that is newer than the trust. That is the log's word, and serves only to keep
// one member's receipts together: a verifier follows the grants. A nil signers knows nobody.
type signers struct {
	ask    func(receipts.PublicKey) (member string, _ error)
	owners map[receipts.PublicKey]string
	err    error
}

func (p *prover) newSigners(ctx context.Context) *signers {
	ask := func(key receipts.PublicKey) (string, error) {
		if listed := p.listed.Find(key); listed != nil {
			return listed.Member, nil
		}
		grants, err := p.log.grants(ctx, key)
		if len(grants) == 0 {
			return "", err
		}
		fields, err := receipts.UnverifiedFields(grants[0].Receipt)
		member, _ := fields.Text("member")
		return member, err
	}
	return &signers{ask: ask, owners: map[receipts.PublicKey]string{}}
}

// ownerOf returns "" if the log names no member for the key.
func (s *signers) ownerOf(key receipts.PublicKey) string {
	if s == nil || s.err != nil {
		return ""
	}
	member, asked := s.owners[key]
	if !asked {
		member, s.err = s.ask(key)
		s.owners[key] = member
	}
	return member
}

// memberOf returns the member that signed a good receipt, or "".
func (s *signers) memberOf(r *receipts.Result) string {
	if member := r.Member(); member != "" {
		return member
	}
	return s.ownerOf(r.Receipt.Key.Public)
}

// nameOf is memberOf for a message.
func (s *signers) nameOf(r *receipts.Result) string {
	if member := s.memberOf(r); member != "" {
		return member
	}
	return "one whose key is not in the trust"
}

// failure returns why the log could not be asked, or nil.
func (s *signers) failure() error {
	if s == nil {
		return nil
	}
	return s.err
}
