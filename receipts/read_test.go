package receipts_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
	"rlog/receipts/rawjson"
)

// outline writes each item's place with its text, or with what is wrong with it as JSON.
func outline(items iter.Seq[receipts.Item]) string {
	var parts []string
	for item := range items {
		text := string(item.JSON)
		if item.Finding != nil {
			text = string(item.Finding.Code)
		} else if _, err := receipts.ParseObject(item.JSON); err != nil {
			text = string(findings.From(err).Code)
		}
		parts = append(parts, fmt.Sprint(item.Place, " ", text))
	}
	return strings.Join(parts, "|")
}

func TestReadSplitsAndRecovers(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"one object", `{"a":1}`, `:1 {"a":1}`},
		{"blank lines and CRLF", "\r\n{\"a\":1}\r\n\r\n{\"b\":2}\r\n", `:2 {"a":1}|:4 {"b":2}`},
		{"two on a line", "{}\n{\"a\":1} {\"b\":2}\n", `:1 {}|:2 {"a":1}|:2 {"b":2}`},
		{"arrays", "[{\"a\":1},\n{\"b\":2}]\n[{}]", `:1 (item 1) {"a":1}|:2 (item 2) {"b":2}|:3 (item 1) {}`},
		{"brackets in text", "{}\n{\"a\":\"}\\\\\",\"b\":\"\\\"{\"}\n", `:1 {}|:2 {"a":"}\\","b":"\"{"}`},
		{"torn last line", "{\"a\":1}\n{\"b\":\"x", `:1 {"a":1}|:2 bad-json`},
		{"torn in a string", "{}\n{\"a\":\"x\n{\"b\":2}\n", `:1 {}|:2 bad-json|:3 {"b":2}`},
		{"torn where it swallows the next", "{}\n{\"a\":\n{\"b\":2}\n{\"c\":3}\n", `:1 {}|:2 bad-json|:3 {"b":2}|:4 {"c":3}`},
		{"balanced but not JSON", "{}\n{\"a\":[1 2]}\n{\"b\":tru}\n" +
			"{\"c\":3}\n", `:1 {}|:2 bad-json|:3 bad-json|:4 {"c":3}`},
		{"a stray line", "{}\nwarning: disk full\n{\"b\":2}\n", `:1 {}|:2 bad-json|:3 {"b":2}`},
		{"broken item of an array", "[\n  {\"a\": x},\n  {\"b\":2}\n]", `:2 (item 1) bad-json|:3 (item 2) {"b":2}`},
		{"missing comma", `[{"a":1} {"b":2}]`, `:1 (item 1) {"a":1}|:1 (item 2) bad-json|:1 (item 2) {"b":2}`},
		{"unclosed array", "[{\"a\":1},\n", `:1 (item 1) {"a":1}|:2 bad-json`},
		{"no object", "{}\n7\n", `:1 {}|:2 malformed`},
		{"nothing", " \n", ` empty`},
		{"an empty array", "[]", ` empty`},
	} {
		checktest.Equal(t, c.name, outline(receipts.ReadBytes("", []byte(c.text))), c.want)
		checktest.Equal(t, c.name+", streamed",
			outline(receipts.Read("", iotest.OneByteReader(strings.NewReader(c.text)))), c.want)
	}
}

func TestTextThatIsNoJSONAtAllCannotBeChecked(t *testing.T) {
	for text, want := range map[string]findings.Verdict{"hello\n": findings.CannotRun, "{}\nhello\n": findings.Fails} {
		items := slices.Collect(receipts.ReadBytes("", []byte(text)))
		checktest.Equal(t, "the verdict on "+text, items[len(items)-1].Finding.Verdict, want)
	}
}

func TestAReadingErrorIsNotTheEnd(t *testing.T) {
	failing := io.MultiReader(strings.NewReader("{}\n"), iotest.ErrReader(errors.New("input/output error")))
	checktest.Equal(t, "the items", outline(receipts.Read("f", failing)), "f:1 {}|f unreadable")
}

func sized(size int) string { return `{"a":"` + strings.Repeat("x", size-len(`{"a":""}`)) + `"}` }

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	listing := `{"receipts":[],` + sized(rawjson.MaxSize)[1:]
	for _, c := range []struct{ name, text, want string }{
		{"the largest", sized(rawjson.MaxSize), ""},
		{"one byte more", sized(rawjson.MaxSize + 1), "too-large"},
		{"large, and only like a bundle", listing, "too-large"},
		{"the deepest", nested(rawjson.MaxDepth), ""},
		{"one level more", nested(rawjson.MaxDepth + 1), "too-deep"},
		{"past the JSON library's depth", nested(50_000), "too-deep"},
	} {
		if c.want == "" {
			c.want = c.text
		}
		got := outline(receipts.Read("", strings.NewReader("{}\n"+c.text+"\n{}\n")))
		if got != ":1 {}|:2 "+c.want+"|:3 {}" {
			t.Errorf("%s: %.100s", c.name, got)
		}
	}
}

func TestAnEndlessReceiptIsSkippedInBoundedMemory(t *testing.T) {
	text := strings.NewReader(sized(8*rawjson.MaxSize) + "\n{}")
	largest := 0
	watched := readerFunc(func(p []byte) (int, error) {
		largest = max(largest, len(p))
		return text.Read(p)
	})
	checktest.Equal(t, "the items", outline(receipts.Read("", watched)), ":1 too-large|:2 {}")
	if largest > 2*rawjson.MaxSize {
		t.Errorf("%d bytes were asked for at once", largest)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAmbiguousJSONIsRefusedByName(t *testing.T) {
	// Each goes into a signed part of one format, and into an unsigned part of another.
	lesson := samples.Lesson.Start("ann").Next()
	agt := samples.AGT.Start("ann").Next()
	for _, c := range []struct{ member, want string }{
		{`"x":1,"x":1`, "repeated member"},
		{`"x":1,"\u0078":2`, "repeated member"},
		{`"x":[{"y":1,"y":2}]`, `repeated member at "/x/0/y"`},
		{"\"x\":\"\xff\"", "invalid UTF-8"},
		{"\"\xc3\":1", "invalid UTF-8"},
		{`"x":"\ud83d"`, "lone surrogate"},
		{`"x":"\ude00 and more text"`, "lone surrogate"},
	} {
		for _, receipt := range [][]byte{lesson, agt} {
			text := samples.Edit(receipt, "{", "{"+c.member+",")
			for _, finding := range checktest.Judge(checktest.Trusting("ann"), file{text, text}).
				Finds(t, "a:1 ambiguous-json, a:2 ambiguous-json").Findings {
				testkit.ErrorContains(t, finding, c.want)
			}
		}
	}
	for _, number := range []string{"9007199254740993", "[-12345678901234567891]", "1e400"} {
		_, err := checktest.Trusting("ann").CheckOne(samples.Edit(lesson, "{", `{"x":`+number+","))
		checktest.WantCode(t, err, findings.CodeAmbiguous)
		testkit.ErrorContains(t, err, "would change the number")
	}
}

func TestLetterCaseMakesAnotherMember(t *testing.T) {
	checker := checktest.Trusting("ann")
	chain := samples.Lesson.Start("ann")
	receipt := testkit.Must(checker.CheckOne(chain.Next("{", `{"Tool_Name":"other","SIGNATURE":1,`)))
	name, _ := receipt.Field("tool_name")
	checktest.Equal(t, "tool_name", name, "book_flight")
	checktest.CheckCode(t, checker, chain.Next(`"tool_name"`, `"Tool_name"`), findings.CodeMalformed)
	checktest.CheckCode(t, checker, samples.Edit(chain.Next(), "{", `{"Tool_Name":"other",`), findings.CodeBadSignature)
	checktest.CheckCode(t, checker, samples.Edit(samples.Pipelock.Start("ann").Next(), `"verdict"`,
		`"Verdict":"block","verdict"`), findings.CodeUnknownField)
}

func TestWrappersGiveEachReceiptAloneWithItsLine(t *testing.T) {
	for _, c := range []struct {
		format samples.Format
		wrap   func(...[]byte) []byte
	}{{samples.ActaEnvelope, samples.Bundle}, {samples.Nobulex, samples.Trail}, {samples.Pipelock, checktest.Recorded}} {
		padding := `{"padding":"` + strings.Repeat("x", rawjson.MaxSize/2) + `",`
		if c.format.Shape == "pipelock-v1" {
			padding = "{"
		}
		signer := c.format.Start("ann")
		var sequence file
		for range 3 {
			if c.format.Shape == "nobulex" {
				sequence = append(sequence, samples.Edit(signer.Next(), "{", padding))
			} else {
				sequence = append(sequence, signer.Next("{", padding))
			}
		}
		items := slices.Collect(receipts.Read("f", bytes.NewReader(c.wrap(sequence...))))
		if len(items) != len(sequence) {
			t.Fatalf("%s: %d items", c.format.Shape, len(items))
		}
		for i, item := range items {
			if !bytes.Equal(item.JSON, sequence[i]) || item.Line != i+2 {
				t.Errorf("%s: item %d is at %s: %.80s", c.format.Shape, i, item.Place, item.JSON)
			}
		}
		checktest.JudgeWith(chain.NewChecker(), checktest.Trusting("ann"), slices.Values(items)).Finds(t, "")
	}
}

func TestWrappersHideNothing(t *testing.T) {
	checker := checktest.Trusting("ann")
	acta := samples.ActaEnvelope.Chain("ann", 1)[0]
	pipelock := samples.Pipelock.Chain("ann", 2)
	checktest.Judge(checker, file{samples.Edit(samples.Bundle(acta), `"format"`, `"receipts":[],"format"`)}).
		Finds(t, "a:1 ambiguous-json")
	line := samples.RecorderLine("action_receipt", pipelock[0])
	checktest.Judge(checker, file{line, samples.Edit(line, "{", `{"detail":{},`)}).Finds(t, "a:2 ambiguous-json").
		Notes(t, "recorder's own hashes", true)
	checktest.Judge(checker, file{samples.RecorderLine("note", pipelock[0]), pipelock[1]}).Finds(t, "")
	checktest.Judge(checker, file{samples.RecorderLine("checkpoint", []byte("{}"))}).Finds(t, "a:0 empty")
	checktest.Judge(checker, file{samples.Bundle(acta)}).Finds(t, "").Notes(t, "nobody signed the bundle", true)

	lookalike := samples.Lesson.Start("ann").Next("{", `{"format":"scopeblind:audit-bundle","receipts":[{},{}],`)
	checktest.Equal(t,
		"a receipt with a bundle's members", outline(receipts.ReadBytes("", lookalike)), ":1 "+string(lookalike))
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"{}\n{\"a\":[1,{\"b\":\"\\\"}\"}]}\n{\"c\":", "[{},\n {\"a\":x},\n {}]",
		"{}\n" + string(samples.RecorderLine("x", []byte(`{"a":"b"}`))) + "\n",
		`{"format":"scopeblind:audit-bundle",` +
			`"receipts":[1,{}]}`, `{"head_hash":"","entries":[{"receipt":{},"index":0},7]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		whole := outline(receipts.ReadBytes("f", text))
		if streamed := outline(receipts.Read("f", bytes.NewReader(text))); whole == "" || streamed != whole {
			t.Fatalf("in memory %q, streamed %q", whole, streamed)
		}
	})
}
