package receipts_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"rlog/internal/testkit"
	"rlog/receipts"
)

// saltedCall signs a call, and returns its verified receipt and its content.
func saltedCall(t testing.TB, args, result string) (*receipts.Result, *receipts.Content) {
	t.Helper()
	content := receipts.NewContent().With(receipts.PartArgs, []byte(args)).With(receipts.PartResult, []byte(result))
	return signedAsIs(t, content.Commit(nil)), content
}

func signedAsIs(t testing.TB, call receipts.Object) *receipts.Result {
	t.Helper()
	text := testkit.Must(testkit.Signer("contoso").Sign(call.With("tool_name", receipts.Quote("book"))))
	receipt := testkit.Must(receipts.Checker{Keys: testkit.Keyring("contoso")}.CheckOne(text))
	return &receipts.Result{Item: receipts.Item{JSON: text}, Receipt: receipt}
}

func disclose(result *receipts.Result, content *receipts.Content, paths ...string) receipts.Opening {
	return receipts.Opening{Disclosure: testkit.Must(content.Disclose(result.JSON, paths...))}
}

func TestSaltedReceiptHoldsNeitherNamesNorGuessableHashes(t *testing.T) {
	call := testkit.Must(receipts.ParseObject([]byte(`{"tool_name":"find","tool_args":{"alice@example.com":123456},"result":123456}`)))
	first, _, err := testkit.Signer("contoso").SignSalted(call)
	testkit.NoError(t, err)
	second, _, _ := testkit.Signer("contoso").SignSalted(call)
	for _, member := range []string{"tool_args_hash", "result_hash", "committed_fields_root"} {
		a, b := testkit.Must(receipts.ParseObject(first)).Get(member), testkit.Must(receipts.ParseObject(second)).Get(member)
		if a == nil || bytes.Equal(a, b) {
			t.Errorf("%s is %s for both of two equal calls", member, a)
		}
	}
	if bytes.Contains(first, []byte("alice")) {
		t.Errorf("the receipt names a field: %s", first)
	}
}

func TestEveryFieldOpensAloneInTreesOfEverySize(t *testing.T) {
	for size := 1; size <= 20; size++ {
		var members []string
		for i := range size {
			members = append(members, fmt.Sprintf(`"f%02d":%d`, i, i))
		}
		result, content := saltedCall(t, "{"+strings.Join(members, ",")+"}", `"ok"`)
		reference := testonly.New(rfc6962.DefaultHasher)
		for _, field := range disclose(result, content, "tool_args", "result").Disclosure.Fields {
			reference.AppendData(fmt.Appendf(nil, `{"name":%q,"salt":%q,"value":%s}`, field.Name, field.Salt, field.Value))
		}
		if root := content.Root(); !bytes.Equal(reference.Hash(), root[:]) {
			t.Fatalf("with %d arguments the root is not RFC 6962's", size)
		}
		for i := range size {
			name := fmt.Sprintf("tool_args.f%02d", i)
			opened := testkit.Must(disclose(result, content, name).Verify(result))
			if len(opened.Fields) != 1 || string(opened.Whole(name)) != fmt.Sprint(i) || len(opened.Hidden) != size {
				t.Fatalf("opening %s of %d gave %+v", name, size, opened)
			}
			if size > 1 && opened.Whole("tool_args") != nil {
				t.Fatal("a part of the arguments passes for the whole")
			}
		}
	}
}

func TestAnyChangeToADisclosureFails(t *testing.T) {
	result, content := saltedCall(t, `{"amount":10,"to":"AMS","via":"CDG"}`, `"ok"`)
	other, otherContent := saltedCall(t, `{"amount":10,"to":"AMS","via":"CDG"}`, `"ok"`)
	for name, change := range map[string]func(*receipts.Disclosure){
		"value":         func(d *receipts.Disclosure) { d.Fields[1].Value = []byte("11") },
		"name":          func(d *receipts.Disclosure) { d.Fields[1].Name = "tool_args.to" },
		"salt":          func(d *receipts.Disclosure) { d.Fields[1].Salt += "A" },
		"index":         func(d *receipts.Disclosure) { d.Fields[1].Path.Index++ },
		"size":          func(d *receipts.Disclosure) { d.Fields[1].Path.TreeSize++ },
		"sibling":       func(d *receipts.Disclosure) { d.Fields[1].Path.Siblings[0][0]++ },
		"root":          func(d *receipts.Disclosure) { d.Root[0]++ },
		"parent":        func(d *receipts.Disclosure) { d.Parent[0]++ },
		"places":        func(d *receipts.Disclosure) { d.Fields[0].Value = []byte("[0]") },
		"only the list": func(d *receipts.Disclosure) { d.Fields = d.Fields[:1] },
		"twice":         func(d *receipts.Disclosure) { d.Fields = append(d.Fields, d.Fields[1]) },
		"another's":     func(d *receipts.Disclosure) { *d = *disclose(other, otherContent, "tool_args.amount").Disclosure },
	} {
		opening := disclose(result, content, "tool_args.amount")
		change(opening.Disclosure)
		if _, err := opening.Verify(result); err == nil || receipts.AsFinding(err).Code != receipts.CodeBadOpening {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASignerCannotCommitToTwoValuesOfOneField(t *testing.T) {
	for _, second := range []string{"tool_args.amount", "tool_args.amount~text", "tool_args", "tool_args.amount.cents"} {
		content := receipts.RestoreListedContent(receipts.Secret{}, receipts.Fields{
			{Name: "result", Value: []byte("null")}, {Name: "tool_args.amount", Value: []byte("10")}, {Name: second, Value: []byte(`"1000"`)},
		})
		result := signedAsIs(t, content.Commit(nil))
		_, err := disclose(result, content, "result", "tool_args").Verify(result)
		if err == nil || receipts.AsFinding(err).Code != receipts.CodeBadOpening {
			t.Errorf("with %s: got %v", second, err)
		}
	}
	// Nor can the part's own hash tell a second story.
	content := receipts.NewContent().With("tool_args", []byte("10")).With("result", []byte("null"))
	plain := receipts.Hash(sha256.Sum256([]byte("1000")))
	result := signedAsIs(t, content.Commit(nil).With("tool_args_hash", receipts.Quote(plain.Prefixed())))
	_, err := receipts.Opening{Preimages: []receipts.Preimage{{Member: "tool_args_hash", Value: []byte("1000")}}}.Verify(result)
	testkit.ErrorContains(t, err, "is salted")
	_, err = disclose(result, content, "tool_args").Verify(result)
	testkit.ErrorContains(t, err, "tool_args_hash is not that of its committed fields")
}

var awkwardValues = []string{
	`{"a":{"b":{"c":{"d":1}}},"a.b":2,"a~1b":3,"":{"":4},"e":{}}`,
	`{"cut":"\ud83d","id":9007199254740993,"ok":true}`,
	`{"twice":1,"twice":2}`,
	"{\"bytes\":\"\xff\"}",
	`{"x~text":"1"}`,
	strings.Repeat("[", 100) + strings.Repeat("]", 100),
	`null`,
}

func TestValuesWithNoCanonicalFormComeBackExactly(t *testing.T) {
	for _, value := range awkwardValues[1:] {
		result, content := saltedCall(t, value, "1")
		if got := testkit.Must(disclose(result, content, "tool_args").Verify(result)).Whole("tool_args"); string(got) != value {
			t.Errorf("got %s, want %s", got, value)
		}
	}
}

func FuzzContent(f *testing.F) {
	for _, value := range awkwardValues {
		f.Add([]byte(value))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		for _, err := range receipts.Members(slices.Concat([]byte("["), value, []byte("]"))) {
			if err != nil {
				return
			}
		}
		want, err := receipts.Canonical(value)
		if err != nil {
			return
		}
		result, content := saltedCall(t, string(value), "1")
		var opening receipts.Opening
		testkit.NoError(t, json.Unmarshal(testkit.Must(json.Marshal(disclose(result, content, "tool_args"))), &opening))
		got := testkit.Must(opening.Verify(result)).Whole("tool_args")
		if !bytes.Equal(testkit.Must(receipts.Canonical(got)), want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestQuotationsFindWholeValuesOnly(t *testing.T) {
	_, content := saltedCall(t, `{"asked":"free"}`, `{"content":[{"text":"costs 120"}],"fare":{"eur":120,"tax":7}}`)
	for quoted, want := range map[string]string{
		"costs 120\r\n":           "result.content",
		`{ "tax":7, "eur":1.2e2}`: "result.fare",
		"7":                       "result.fare.tax",
		"12":                      "",
		"costs":                   "",
		"text":                    "",
		"free":                    "",
	} {
		if got := strings.Join(receipts.NewQuotation("result", []byte(quoted)).Paths(content.Fields()), " "); got != want {
			t.Errorf("%q is found in %q, want %q", quoted, got, want)
		}
	}
}
