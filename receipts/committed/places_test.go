package committed_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"rlog/internal/testkit"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
)

const (
	seatArgs   = `{"to":"LHR","passport":"X1"}`
	seatResult = `{"seats":{"jane@a.example":"1A","bob@b.example":"1B"}}`
	janesSeat  = "result.seats.jane@a~1example"
)

func TestADisclosureHoldsNoHiddenName(t *testing.T) {
	for kind, empty := range map[string]*committed.Content{
		"placed": committed.NewContent(), "listed": committed.RestoreListedContent(committed.Secret{1}, nil),
	} {
		content := empty.With("tool_args", []byte(seatArgs)).With("result", []byte(seatResult))
		result := signedAsIs(t, content.Commit(nil))
		for _, c := range []struct {
			path   string
			hidden int
			absent []string
		}{
			{"tool_args.to", 3, []string{"passport", "seats", "jane@", "bob@"}},
			{janesSeat, 3, []string{"passport", "tool_args.to", "bob@"}},
			{"tool_args", 2, []string{"seats", "jane@", "bob@"}},
		} {
			opening := disclose(result, content, c.path)
			opened := testkit.Must(opening.Verify(result))
			shown := testkit.Must(json.Marshal([]any{opening, opened}))
			for _, name := range c.absent {
				if bytes.Contains(shown, []byte(name)) {
					t.Errorf("%s: opening %s shows %s", kind, c.path, name)
				}
			}
			if len(opened.Hidden) != c.hidden || opened.Unlisted != content.ListsNames() {
				t.Errorf("%s: opening %s gave %+v", kind, c.path, opened)
			}
			if (opened.Whole("tool_args") != nil) != (c.path == "tool_args") || opened.Whole("result.seats") != nil {
				t.Errorf("%s: opening %s is wrong about what is whole", kind, c.path)
			}
		}
		all := testkit.Must(disclose(result, content, "tool_args", "result").Verify(result))
		if all.Unlisted || len(all.Hidden) > 0 || all.Whole("result.seats") == nil {
			t.Errorf("%s: opening all gave %+v", kind, all)
		}
	}
}

func TestWithoutItsFirstLeafADisclosureProvesLess(t *testing.T) {
	result, content := saltedCall(t, seatArgs, seatResult)
	opening := disclose(result, content, "tool_args.to")
	opening.Disclosure.Fields = opening.Disclosure.Fields[1:]
	if opened := testkit.Must(opening.Verify(result)); !opened.Unlisted || opened.Whole("tool_args.to") != nil {
		t.Errorf("got %+v", opened)
	}
	// It must never pass for all of a call, as an approver needs it.
	opening = disclose(result, content, "tool_args", "result")
	opening.Disclosure.Fields = opening.Disclosure.Fields[1:]
	_, err := opening.Verify(result)
	testkit.ErrorContains(t, err, "lacks the first leaf")
}

// A signer builds its tree as it likes: any shape, any bounds, and clashing names in any places.
func TestNoTreeOpensToTwoValuesOfOneField(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	bound := func() string { return fmt.Sprintf(`,"%016x",`, random.Uint64()) }
	clashes := []string{"tool_input.a", "tool_input.a~text", "tool_input", "tool_input.a.b"}
	opens := 0
	for round := range 400 {
		places := []string{
			"[0" + bound() + "0]", "[[0" + bound() + "0]]", "[[0]" + bound() + "[0]]", "[0" + bound() + "[0]]",
			"[[0" + bound() + "[0]]]",
		}[random.IntN(5)]
		names := []string{"tool_input.a", clashes[random.IntN(len(clashes))]}
		random.Shuffle(2, func(i, j int) { names[i], names[j] = names[j], names[i] })
		fields := []committed.DisclosedField{
			{Name: "committed_field_places", Value: []byte(places)},
			{Name: names[0], Value: []byte(`"10"`)}, {Name: names[1], Value: []byte(`"1000"`)},
		}
		result, disclosure := commitByHand(t, fmt.Sprint(round), fields)
		var good []string
		for _, field := range fields[1:] {
			disclosure.Fields = []committed.DisclosedField{fields[0], field}
			if _, err := (committed.Opening{Disclosure: disclosure}).Verify(result); err == nil {
				good = append(good, field.Name)
			}
		}
		if len(good) > 1 {
			t.Fatalf("under %s both of %q open", places, good)
		}
		opens += len(good)
	}
	if opens < 100 {
		t.Errorf("only %d fields opened, so the trees are wrong in some other way", opens)
	}
}

// commitByHand signs the root of the fields, and fills in their salts and paths.
func commitByHand(
	t *testing.T, salt string, fields []committed.DisclosedField,
) (*receipts.Result, *committed.Disclosure) {
	tree := testonly.New(rfc6962.DefaultHasher)
	for _, field := range fields {
		tree.AppendData(fmt.Appendf(nil, `{"name":%q,"salt":%q,"value":%s}`, field.Name, salt, field.Value))
	}
	for i := range fields {
		fields[i].Salt = salt
		fields[i].Path = committed.FieldPath{Index: uint64(i), TreeSize: tree.Size()}
		for _, sibling := range testkit.Must(tree.InclusionProof(uint64(i), tree.Size())) {
			fields[i].Path.Siblings = append(fields[i].Path.Siblings, receipts.Hash(sibling))
		}
	}
	root := receipts.Hash(tree.Hash())
	none := rawjson.Quote(receipts.Hash(sha256.Sum256(nil)).Prefixed())
	result := signedAsIs(t, rawjson.Object{}.
		With("committed_fields_root", rawjson.Quote(root.String())).
		With("tool_args_hash", none).With("result_hash", none))
	parent := testkit.Must(receipts.ContentHash(result.JSON))
	return result, &committed.Disclosure{Type: "scopeblind.selective_disclosure.v0", Parent: parent, Root: root}
}

// Stores hold only the secret and the fields, so the way from those to the root must never change.
func TestTheRootOfStoredValuesIsFrozen(t *testing.T) {
	content := committed.RestoreContent(committed.Secret{1}, nil).
		With("tool_args", []byte(seatArgs)).With("result", []byte(seatResult))
	if root := content.Root().String(); root != "de35e670a0301b5f8cf057b523359cc3317d99655bd0e19a1649bb4f21d55354" {
		t.Errorf("the root is %s", root)
	}
}
