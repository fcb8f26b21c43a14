package receipts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// A Signer issues one chain of agent.tool_call.v1 receipts. It is not safe for concurrent use.
// A copy of a Signer is a saved position in the chain.
type Signer struct {
	// AgentID and PolicyID go into receipts whose call names none.
	AgentID, PolicyID string

	key      *PrivateKey
	sequence uint64
	previous jsontext.Value
}

// NewSigner starts a chain at sequence 0.
func NewSigner(key *PrivateKey) *Signer {
	return &Signer{key: key, previous: jsontext.Value("null")}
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
	result := checker.checkOne(last)
	if result.Finding != nil {
		return PublicKey{}, result.Finding
	}
	receipt := result.Receipt
	if receipt.Shape != shapes.Lesson18 || !format.IsToolCall(receipt.Signed) {
		return PublicKey{}, errors.New("only a chain of " + format.ToolCallType + " receipts can be continued")
	}
	hash, err := ContentHash(last)
	if err != nil {
		return PublicKey{}, err
	}
	s.sequence = result.claim.Link.Sequence + 1
	s.previous = rawjson.Quote(hash.Prefixed())
	return receipt.Key.Public, nil
}

// Sign returns the next receipt, as canonical JSON. Its errors are of type *findings.Finding, unless the key fails.
//
// The call needs tool_name, and tool_args and result or their hashes, tool_args_hash and
// result_hash. The receipt holds only the hashes. A missing timestamp is now. Every other field
// is signed as it is.
func (s *Signer) Sign(call rawjson.Object) ([]byte, error) {
	body, finding := s.complete(call)
	if finding != nil {
		return nil, finding
	}
	receipt, err := s.key.seal(body, "")
	if err == nil {
		s.sequence++
		s.previous = rawjson.Quote(Hash(sha256.Sum256(receipt)).Prefixed())
	}
	return receipt, err
}

// seal returns body with the lesson's signature object, as canonical JSON.
func (k *PrivateKey) seal(body rawjson.Object, keyID string) ([]byte, error) {
	message, finding := body.AppendCanonical(make([]byte, 0, 768))
	if finding != nil {
		return nil, finding
	}
	signature, err := k.sign(message)
	if err != nil {
		return nil, err
	}
	block := []byte(`{"alg":"EdDSA",`)
	if keyID != "" {
		block = fmt.Appendf(block, `"key_id":%s,`, rawjson.Quote(keyID))
	}
	block = fmt.Appendf(block, `"public_key":"%s","sig":"%s"}`, k.Public().Public,
		codec.Base64URL.EncodeToString(signature))
	return withSignature(body, block, len(message))
}

// withSignature returns a whole receipt, as canonical JSON. size is about that of the body.
func withSignature(body rawjson.Object, block []byte, size int) ([]byte, error) {
	receipt, finding := body.With("signature", block).AppendCanonical(make([]byte, 0, size+len(block)+16))
	if finding != nil {
		return nil, finding
	}
	if len(receipt) > rawjson.MaxSize {
		return nil, rawjson.TooLarge()
	}
	return receipt, nil
}

// plainHash returns the unsalted hash of a value, as a receipt holds it.
func plainHash(value jsontext.Value) (jsontext.Value, *findings.Finding) {
	canonical, finding := rawjson.AppendCanonical(nil, value)
	if finding != nil {
		return nil, finding
	}
	return rawjson.Quote(Hash(sha256.Sum256(canonical)).Prefixed()), nil
}

// complete turns a call into everything that will be signed.
func (s *Signer) complete(call rawjson.Object) (rawjson.Object, *findings.Finding) {
	if finding := format.CheckCall(call); finding != nil {
		return nil, finding
	}
	for _, name := range format.HashedParts {
		if content := call.Get(name); content != nil {
			hash, finding := plainHash(content)
			if finding != nil {
				return nil, finding
			}
			call = call.With(name+"_hash", hash).Remove(name)
		}
	}
	added := append(make(rawjson.Object, 0, 6), rawjson.NewField("sequence", strconv.AppendUint(nil, s.sequence, 10)),
		rawjson.NewField("previous_receipt_hash", s.previous))
	for _, field := range [][2]string{{"type", format.ToolCallType}, {"agent_id", s.AgentID}, {"policy_id", s.PolicyID}} {
		name := field[0]
		fallback := field[1]
		if !call.Has(name) && fallback != "" {
			added = append(added, rawjson.NewField(name, rawjson.Quote(fallback)))
		}
	}
	if !call.Has("timestamp") {
		added = append(added, rawjson.NewField("timestamp", Timestamp(time.Now())))
	}
	call = call.WithAll(added...)
	return call, format.CheckToolCall(call)
}
