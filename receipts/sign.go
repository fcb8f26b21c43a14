package receipts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"
)

// A Signer issues one chain of agent.tool_call.v1 receipts. It is not safe for concurrent use.
// A copy of a Signer is a saved position in the chain.
type Signer struct {
	// AgentID and PolicyID go into receipts whose call names none.
	AgentID, PolicyID string

	key      *PrivateKey
	sequence uint64
	previous Value
}

// NewSigner starts a chain at sequence 0.
func NewSigner(key *PrivateKey) *Signer {
	return &Signer{key: key, previous: Value("null")}
}

// Continue makes the next receipt follow last, which must verify under the signer's key.
func (s *Signer) Continue(last []byte) error {
	keys, err := NewKeyring(s.key.Public())
	if err != nil {
		return err
	}
	receipt, err := Checker{Keys: keys}.CheckOne(last)
	if err != nil {
		return err
	}
	if receipt.Shape != ShapeLesson18 || !isToolCall(receipt.Signed) {
		return errors.New("only a chain of " + toolCallType + " receipts can be continued")
	}
	hash, err := ContentHash(last)
	sequence, _ := receipt.Signed.needCount("sequence")
	s.sequence, s.previous = sequence+1, Quote(hash.Prefixed())
	return err
}

// Sign returns the next receipt, as canonical JSON. Its errors are of type *Finding, unless the key fails.
//
// The call needs tool_name, and tool_args and result or their hashes, tool_args_hash and
// result_hash. The receipt holds only the hashes. A missing timestamp is now. Every other member
// is signed as it is.
func (s *Signer) Sign(call Object) ([]byte, error) {
	body, finding := s.complete(call)
	if finding != nil {
		return nil, finding
	}
	receipt, err := s.key.seal(body, "")
	if err == nil {
		s.sequence, s.previous = s.sequence+1, Quote(Hash(sha256.Sum256(receipt)).Prefixed())
	}
	return receipt, err
}

// seal returns body with the lesson's signature object, as canonical JSON.
func (k *PrivateKey) seal(body Object, keyID string) ([]byte, error) {
	message, finding := body.appendCanonical(make([]byte, 0, 768))
	if finding != nil {
		return nil, finding
	}
	signature, err := k.sign(message)
	if err != nil {
		return nil, err
	}
	block := []byte(`{"alg":"EdDSA",`)
	if keyID != "" {
		block = fmt.Appendf(block, `"key_id":%s,`, Quote(keyID))
	}
	block = fmt.Appendf(block, `"public_key":"%s","sig":"%s"}`, k.Public().Public, base64url.EncodeToString(signature))
	receipt, finding := body.With("signature", block).appendCanonical(make([]byte, 0, len(message)+len(block)+16))
	if finding != nil {
		return nil, finding
	}
	if len(receipt) > MaxSize {
		return nil, tooLarge()
	}
	return receipt, nil
}

// SignSalted is Sign with salted commitments in place of plain hashes, which give a short value
// away to anyone who can guess it. Only the content that it returns can open them. That is nil
// if the call had only hashes.
func (s *Signer) SignSalted(call Object) ([]byte, *Content, error) {
	call, content, finding := salt(call)
	if finding != nil {
		return nil, nil, finding
	}
	receipt, err := s.Sign(call)
	return receipt, content, err
}

// salt replaces a call's values with commitments to them.
func salt(call Object) (Object, *Content, *Finding) {
	if finding := checkCall(call); finding != nil {
		return nil, nil, finding
	}
	var fields Fields
	for _, part := range hashedParts {
		if value := call.Get(part); value != nil {
			fields, call = append(fields, splitFields(part, value)...), call.Without(part)
		}
	}
	var content *Content
	if len(fields) > 0 {
		for _, name := range []string{rootMember, namesMember} {
			if call.Get(name) != nil {
				return nil, nil, addedBySigning(name)
			}
		}
		content = NewContent().withFields(fields)
		call = content.Commit(call)
	}
	return call, content, nil
}

// A Signed is a call's receipt, or what is wrong with the call.
type Signed struct {
	Receipt []byte
	// Content opens a salted receipt.
	Content *Content
	Finding *Finding
}

// SignAll signs each call that items holds, as SignSalted does if salted, and otherwise as Sign.
// Each signature needs the one before, but calls are read and salted ahead, on all cores.
func (s *Signer) SignAll(items iter.Seq[Item], salted bool) iter.Seq[Signed] {
	type prepared struct {
		Signed
		place Place
		call  Object
	}
	prepare := func(item Item) (p prepared) {
		if p.place, p.Finding = item.Place, item.Finding; p.Finding != nil {
			return p
		}
		if p.call, p.Finding = parseObject(item.JSON); p.Finding == nil && salted {
			p.call, p.Content, p.Finding = salt(p.call)
		}
		if p.Finding != nil {
			p.Finding = p.Finding.At(p.place)
		}
		return p
	}
	return func(yield func(Signed) bool) {
		for p := range MapItems(items, prepare) {
			if p.Finding == nil {
				var err error
				if p.Receipt, err = s.Sign(p.call); err != nil {
					p.Signed = Signed{Finding: AsFinding(err).At(p.place)}
				}
			}
			if !yield(p.Signed) {
				return
			}
		}
	}
}

func addedBySigning(name string) *Finding {
	return failf(CodeMalformed, "a call to be signed must not have the member %q", name).
		WithHint("signing adds it; is this a receipt already?")
}

func checkCall(call Object) *Finding {
	for _, name := range []string{"signature", "sequence", "previous_receipt_hash"} {
		if call.Get(name) != nil {
			return addedBySigning(name)
		}
	}
	for _, part := range hashedParts {
		if (call.Get(part) == nil) == (call.Get(part+"_hash") == nil) {
			return failf(CodeMalformed, "a call needs exactly one of the members %q and %q", part, part+"_hash")
		}
	}
	return nil
}

// complete turns a call into everything that will be signed.
func (s *Signer) complete(call Object) (Object, *Finding) {
	if finding := checkCall(call); finding != nil {
		return nil, finding
	}
	for _, name := range hashedParts {
		if content := call.Get(name); content != nil {
			canonical, finding := appendReformatted(nil, content)
			if finding != nil {
				return nil, finding
			}
			call = call.With(name+"_hash", Quote(Hash(sha256.Sum256(canonical)).Prefixed())).remove(name)
		}
	}
	added := append(make(Object, 0, 6), NewMember("sequence", strconv.AppendUint(nil, s.sequence, 10)), NewMember("previous_receipt_hash", s.previous))
	for _, member := range [][2]string{{"type", toolCallType}, {"agent_id", s.AgentID}, {"policy_id", s.PolicyID}} {
		if name, fallback := member[0], member[1]; !call.has(name) && fallback != "" {
			added = append(added, NewMember(name, Quote(fallback)))
		}
	}
	if !call.has("timestamp") {
		added = append(added, NewMember("timestamp", Timestamp(time.Now())))
	}
	if call = call.WithAll(added...); !isToolCall(call) {
		return nil, malformed("type", strconv.Quote(toolCallType))
	}
	return call, parseToolCallBody(call, new(claim))
}
