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

// Key returns the key that signs the next receipt.
func (s *Signer) Key() *PrivateKey { return s.key }

// SetKey has the chain run on under another key. It verifies if both keys are one member's.
func (s *Signer) SetKey(key *PrivateKey) { s.key = key }

// Continue makes the next receipt follow last, which must verify under the signer's key.
func (s *Signer) Continue(last []byte) error {
	_, err := s.follow(last, Checker{})
	return err
}

// TakeOver is Continue for a chain whose key may have changed: last may also verify under the key
// that it carries. It returns the key that signed last.
func (s *Signer) TakeOver(last []byte) (PublicKey, error) {
	return s.follow(last, Checker{AdmitOwnKey: true})
}

func (s *Signer) follow(last []byte, checker Checker) (_ PublicKey, err error) {
	checker.Keys, err = NewKeyring(s.key.Public())
	if err != nil {
		return PublicKey{}, err
	}
	receipt, err := checker.CheckOne(last)
	if err != nil {
		return PublicKey{}, err
	}
	if receipt.Shape != ShapeLesson18 || !isToolCall(receipt.Signed) {
		return PublicKey{}, errors.New("only a chain of " + toolCallType + " receipts can be continued")
	}
	hash, err := ContentHash(last)
	if err != nil {
		return PublicKey{}, err
	}
	sequence, _ := receipt.Signed.needCount("sequence") // The receipt's form has been checked.
	s.sequence = sequence + 1
	s.previous = Quote(hash.Prefixed())
	return receipt.Key.Public, nil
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
	// Place is where the call stands in its input.
	Place   Place
	Receipt []byte
	// Content opens a salted receipt.
	Content *Content
	Finding *Finding
}

// A preparedCall has had all done to it that needs no place in the chain.
type preparedCall struct {
	Signed
	call Object
}

func prepareCall(item Item, salted bool) preparedCall {
	p := preparedCall{Signed: Signed{Place: item.Place, Finding: item.Finding}}
	if p.Finding != nil {
		return p
	}
	p.call, p.Finding = parseObjectOfAnySize(item.JSON)
	if p.Finding == nil && salted {
		p.call, p.Content, p.Finding = salt(p.call)
	}
	if p.Finding != nil {
		p.Finding = p.Finding.At(p.Place)
	}
	return p
}

// SignAll signs each call that items holds, as SignSalted does if salted, and otherwise as Sign.
// Each signature needs the one before, but calls are read and salted ahead, on all cores.
// If the key fails, its error comes last: that is no fault of the call, which must not be passed over.
func (s *Signer) SignAll(items iter.Seq[Item], salted bool) iter.Seq2[Signed, error] {
	return func(yield func(Signed, error) bool) {
		for p := range MapItems(items, func(item Item) preparedCall { return prepareCall(item, salted) }) {
			var err error
			if p.Finding == nil {
				p.Receipt, err = s.Sign(p.call)
			}
			if finding, ofCall := errors.AsType[*Finding](err); ofCall {
				p.Signed = Signed{Place: p.Place, Finding: finding.At(p.Place)}
				err = nil
			}
			if !yield(p.Signed, err) || err != nil {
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

// plainHash returns the unsalted hash of a value, as a receipt holds it.
func plainHash(value Value) (Value, *Finding) {
	canonical, finding := appendReformatted(nil, value)
	if finding != nil {
		return nil, finding
	}
	return Quote(Hash(sha256.Sum256(canonical)).Prefixed()), nil
}

// complete turns a call into everything that will be signed.
func (s *Signer) complete(call Object) (Object, *Finding) {
	if finding := checkCall(call); finding != nil {
		return nil, finding
	}
	for _, name := range hashedParts {
		if content := call.Get(name); content != nil {
			hash, finding := plainHash(content)
			if finding != nil {
				return nil, finding
			}
			call = call.With(name+"_hash", hash).remove(name)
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
