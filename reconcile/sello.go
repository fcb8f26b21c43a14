package reconcile

import (
	"errors"
	"slices"
	"strings"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/receipts/sello"
	"rlog/receipts/shapes"
)

// SelloField joins services' Sello receipts with the agent's own, which share nothing but what was asked.
const SelloField = sello.FieldInputHash

// A notarised is what a call has to do with Sello.
type notarised struct {
	// body is set in a Sello receipt that has been opened.
	body *sello.Body
	// inputs holds what the input hash of an agent's own call may be.
	inputs []receipts.Hash
	// strangeInput and strangeOutput say that a service may hash this kind of call by a rule of its own.
	strangeInput, strangeOutput bool
}

// openSello adds the body of a Sello receipt to its fields. It reports whether the receipt is of an event that
// the side has already.
func (r *receiptReader) openSello(c *call, result *receipts.Result) (repeated bool) {
	body, err := sello.Read(result.JSON)
	if err != nil {
		r.report.find(findingOf(err, result))
	}
	if body == nil {
		return false
	}
	event := body.Event(c.fields)
	repeated = r.events[event]
	r.events[event] = true
	c.sello = &notarised{body: body}
	c.fields = body.Fields(c.fields)
	c.time = body.Time
	c.setField("tool_name", body.Tool()) // One condition then narrows both sides.
	return repeated
}

func (c *call) isSealed() bool { return c.shape == shapes.Sello && c.sello == nil }

func (c *call) selloBody() *sello.Body {
	if c.sello == nil {
		return nil
	}
	return c.sello.body
}

// hashForSello gives an agent's own call the hashes that a service would have made of it.
func (c *call) hashForSello() {
	// A receipt with no salt holds the plain hashes itself.
	input, _ := c.fields.Text("tool_args_hash")
	output, _ := c.fields.Text("result_hash")
	var inputs []receipts.Hash
	var plain receipts.Hash
	if !c.salted && plain.UnmarshalText([]byte(strings.TrimPrefix(input, "sha256:"))) == nil {
		inputs = append(inputs, plain)
		c.setField(sello.FieldOutputHash, strings.TrimPrefix(output, "sha256:"))
	}
	if arguments := c.whole(committed.PartArgs); arguments != nil {
		inputs = sello.InputHashes(c.tool(), arguments)
	}
	if hash, err := receipts.ContentHash(c.whole(committed.PartResult)); err == nil {
		c.setField(sello.FieldOutputHash, hash.String())
	}
	if len(inputs) > 0 {
		c.sello = &notarised{inputs: inputs}
		c.setField(SelloField, inputs[0].String())
	}
}

func (c *call) setField(name, text string) { c.fields = c.fields.With(name, rawjson.Quote(text)) }

// pairWithSello gives each of the agent's calls the key that the services used for it, and notes the kinds of
// call of which no hash fits.
func pairWithSello(left, right *side) error {
	if !left.Signed || !right.Signed {
		return errors.New("this join holds Sello receipts against the agent's own, and one side is an export")
	}
	left.dropFailed(right.failed)
	right.dropFailed(left.failed)
	var services, agents []*record
	served := map[string]bool{}
	for _, s := range []*side{left, right} {
		for i, r := range s.records {
			if r.values.(*call).selloBody() == nil {
				agents = append(agents, &s.records[i])
				continue
			}
			services = append(services, &s.records[i])
			served[r.key] = true
		}
	}
	made := rekey(agents, served)
	unmatched := slices.ContainsFunc(agents, func(r *record) bool { return !served[r.key] })
	type kind struct{ service, action string }
	inputFits := map[kind]bool{}
	outputFits := map[kind]bool{}
	for _, r := range services {
		body := r.values.(*call).selloBody()
		k := kind{body.Service, body.ActionType}
		inputFits[k] = inputFits[k] || made[madeCall{input: r.key}]
		outputFits[k] = outputFits[k] || made[madeCall{r.key, body.OutputHash.String()}]
	}
	for _, r := range services {
		n := r.values.(*call).sello
		k := kind{n.body.Service, n.body.ActionType}
		// Whatever the rule, a call that nothing of the agent's is left to be is one too many.
		n.strangeInput = !inputFits[k] && unmatched
		n.strangeOutput = !outputFits[k]
	}
	return nil
}

// dropFailed leaves out the Sello receipts of calls that the agent has as failed, with the same result. Sello's SDK
// counts a tool that returns an error as a success, unless it throws.
func (s *side) dropFailed(failed []*call) {
	byHashes := map[madeCall][]*call{}
	for _, c := range failed {
		output, _ := c.fields.Text(sello.FieldOutputHash)
		for _, input := range c.sello.inputs {
			hashes := madeCall{input.String(), output}
			byHashes[hashes] = append(byHashes[hashes], c)
		}
	}
	s.records = slices.DeleteFunc(s.records, func(r record) bool {
		body := r.values.(*call).selloBody()
		if body == nil {
			return false
		}
		hashes := madeCall{r.key, body.OutputHash.String()}
		if len(byHashes[hashes]) == 0 {
			return false
		}
		byHashes[hashes] = byHashes[hashes][1:]
		s.Records--
		s.Skipped++
		return true
	})
}

// A madeCall is the hashes of an agent's call, with or without that of its output.
type madeCall struct{ input, output string }

func rekey(agents []*record, served map[string]bool) map[madeCall]bool {
	made := map[madeCall]bool{}
	for _, r := range agents {
		c := r.values.(*call)
		if c.sello != nil {
			i := slices.IndexFunc(c.sello.inputs, func(hash receipts.Hash) bool { return served[hash.String()] })
			r.key = c.sello.inputs[max(i, 0)].String()
			c.setField(SelloField, r.key)
		}
		output, _ := c.fields.Text(sello.FieldOutputHash)
		made[madeCall{input: r.key}] = true
		made[madeCall{r.key, output}] = true
	}
	return made
}

// doubtSelloRules blames nobody for hashes that a service may make in its own way.
func (o *outcome) doubtSelloRules(g group) {
	const hint = "ask the service how it hashes this action-type; rlog knows the two rules of Sello's SDK"
	for _, r := range slices.Concat(g.left, g.right) {
		c, signed := r.values.(*call)
		if !signed || c.selloBody() == nil {
			continue
		}
		onlyOutputs := !slices.ContainsFunc(o.found, func(f *Finding) bool { return f.Field != sello.FieldOutputHash })
		if c.sello.strangeInput || (c.sello.strangeOutput && onlyOutputs) {
			o.doubt(", but no call of "+c.sello.body.ActionType+" fits, so the service may hash by another rule", hint)
		}
	}
}
