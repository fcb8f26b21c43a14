package committed_test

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
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// saltedCall signs a call, and returns its verified receipt and its content.
func saltedCall(t testing.TB, args, result string) (*receipts.Result, *committed.Content) {
	t.Helper()
	content := committed.NewContent().With(committed.PartArgs, []byte(args)).With(committed.PartResult, []byte(result))
	return signedAsIs(t, content.Commit(nil)), content
}

func signedAsIs(t testing.TB, call rawjson.Object) *receipts.Result {
	t.Helper()
	text := testkit.Must(testkit.Signer("contoso").Sign(call.With("tool_name", rawjson.Quote("book"))))
	receipt := testkit.Must(receipts.Checker{Keys: testkit.Keyring("contoso")}.CheckOne(text))
	return &receipts.Result{Item: receipts.Item{JSON: text}, Receipt: receipt}
}

func disclose(result *receipts.Result, content *committed.Content, paths ...string) committed.Opening {
	return committed.Opening{Disclosure: testkit.Must(content.Disclose(result.JSON, paths...))}
}

func TestSaltedReceiptHoldsNeitherNamesNorGuessableHashes(t *testing.T) {
	call := testkit.Must(receipts.ParseObject([]byte(
		`{"tool_name":"find","tool_args":{"alice@example.com":123456},"result":123456}`)))
	first, _, err := committed.Sign(testkit.Signer("contoso"), call)
	testkit.NoError(t, err)
	second, _, _ := committed.Sign(testkit.Signer("contoso"), call)
	for _, member := range []string{"tool_args_hash", "result_hash", "committed_fields_root"} {
		a := testkit.Must(receipts.ParseObject(first)).Get(member)
		b := testkit.Must(receipts.ParseObject(second)).Get(member)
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
			reference.AppendData(fmt.Appendf(nil, `{"name":%q,"salt":%q,"value":%s}`, field.Name, field.Salt,
				field.Value))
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
	for name, change := range map[string]func(*committed.Disclosure){
		"value":         func(d *committed.Disclosure) { d.Fields[1].Value = []byte("11") },
		"name":          func(d *committed.Disclosure) { d.Fields[1].Name = "tool_args.to" },
		"salt":          func(d *committed.Disclosure) { d.Fields[1].Salt += "A" },
		"index":         func(d *committed.Disclosure) { d.Fields[1].Path.Index++ },
		"size":          func(d *committed.Disclosure) { d.Fields[1].Path.TreeSize++ },
		"sibling":       func(d *committed.Disclosure) { d.Fields[1].Path.Siblings[0][0]++ },
		"root":          func(d *committed.Disclosure) { d.Root[0]++ },
		"parent":        func(d *committed.Disclosure) { d.Parent[0]++ },
		"places":        func(d *committed.Disclosure) { d.Fields[0].Value = []byte("[0]") },
		"only the list": func(d *committed.Disclosure) { d.Fields = d.Fields[:1] },
		"twice":         func(d *committed.Disclosure) { d.Fields = append(d.Fields, d.Fields[1]) },
		"another's":     func(d *committed.Disclosure) { *d = *disclose(other, otherContent, "tool_args.amount").Disclosure },
	} {
		opening := disclose(result, content, "tool_args.amount")
		change(opening.Disclosure)
		if _, err := opening.Verify(result); err == nil || findings.From(err).Code != findings.CodeBadOpening {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASignerCannotCommitToTwoValuesOfOneField(t *testing.T) {
	for _, second := range []string{"tool_args.amount", "tool_args.amount~text", "tool_args", "tool_args.amount.cents"} {
		content := committed.RestoreListedContent(committed.Secret{}, committed.Fields{
			{
				Name:  "result",
				Value: []byte("null"),
			},
			{Name: "tool_args.amount", Value: []byte("10")},
			{Name: second, Value: []byte(`"1000"`)},
		})
		result := signedAsIs(t, content.Commit(nil))
		_, err := disclose(result, content, "result", "tool_args").Verify(result)
		if err == nil || findings.From(err).Code != findings.CodeBadOpening {
			t.Errorf("with %s: got %v", second, err)
		}
	}
	// Nor can the part's own hash tell a second story.
	content := committed.NewContent().With("tool_args", []byte("10")).With("result", []byte("null"))
	plain := receipts.Hash(sha256.Sum256([]byte("1000")))
	result := signedAsIs(t, content.Commit(nil).With("tool_args_hash", rawjson.Quote(plain.Prefixed())))
	_, err := committed.Opening{
		Preimages: []committed.Preimage{{Field: "tool_args_hash", Value: []byte("1000")}},
	}.Verify(
		result,
	)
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
		got := testkit.Must(disclose(result, content, "tool_args").Verify(result)).Whole("tool_args")
		if string(got) != value {
			t.Errorf("got %s, want %s", got, value)
		}
	}
}

func FuzzContent(f *testing.F) {
	for _, value := range awkwardValues {
		f.Add([]byte(value))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		for _, err := range rawjson.Fields(slices.Concat([]byte("["), value, []byte("]"))) {
			if err != nil {
				return
			}
		}
		want, err := receipts.Canonical(value)
		if err != nil {
			return
		}
		result, content := saltedCall(t, string(value), "1")
		var opening committed.Opening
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
		got := strings.Join(committed.NewQuotation("result", []byte(quoted)).Paths(content.Fields()), " ")
		if got != want {
			t.Errorf("%q is found in %q, want %q", quoted, got, want)
		}
	}
}
