package format_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"

	"rlog/internal/testkit"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
)

// wantCanonical checks the form that is signed, and the one that is checked.
func wantCanonical(t *testing.T, input []byte, want string) {
	t.Helper()
	signed, err := receipts.Canonical(input)
	checked, checkedErr := format.CheckedCanonical(input)
	if string(signed) != want || checked != want {
		t.Fatalf("%s\n  signed as %s (%v)\n checked as %s (%v)\n       want %s", input, signed, err, checked,
			checkedErr, want)
	}
}

func TestRFC8785Vectors(t *testing.T) {
	inputs := testkit.Must(filepath.Glob(testkit.Vector(t, "jcs", "input", "*.json")))
	checktest.Equal(t, "the number of vectors", len(inputs), 6)
	for _, input := range inputs {
		wantCanonical(t, testkit.ReadFile(t, input),
			string(testkit.ReadFile(t, testkit.Vector(t, "jcs", "output", filepath.Base(input)))))
	}
}

func TestAgentReceiptsVectors(t *testing.T) {
	var vectors struct {
		Canonical []struct {
			Input     jsontext.Value `json:"input"`
			Canonical string         `json:"canonical"`
		} `json:"canonicalization_vectors"`
		Hashes []struct {
			Name    string         `json:"name"`
			Receipt jsontext.Value `json:"receipt"`
			Hash    string         `json:"expectedHash"`
		} `json:"receipt_hash_vectors"`
	}
	testkit.NoError(t, json.Unmarshal(testkit.ReadFile(t,
		testkit.Vector(t, "agent-receipts", "published", "canonicalization_vectors.json")), &vectors))
	checktest.Equal(t, "the number of vectors", len(vectors.Canonical), 32)
	for _, vector := range vectors.Canonical {
		wantCanonical(t, vector.Input, vector.Canonical)
	}
	hashes := map[string]string{}
	for _, vector := range vectors.Hashes {
		if same, refers := strings.CutPrefix(vector.Hash, "SAME_AS_"); refers {
			vector.Hash = hashes[same]
		} else if vector.Receipt == nil {
			continue
		}
		for result := range checktest.Trusting("ann").Check(testkit.Items(vector.Receipt)) {
			checktest.Equal(t, vector.Name, receipts.Hash(result.Relations().Link.Self).Prefixed(), vector.Hash)
			hashes[vector.Name] = vector.Hash
		}
	}
	checktest.Equal(t, "the number of receipt hashes", len(hashes), 10)
}

// A jsonMaker writes random JSON in random spellings.
type jsonMaker struct{ *rand.Rand }

func (m jsonMaker) runes() (text []rune) {
	for range m.IntN(m.IntN(20) + 1) {
		text = append(text, checktest.Pick(m.Rand,
			[]rune("aAb019 /\"\\<&\x00\b\t\n\x1f\x7f\u0080é\u0301\u2028\ud7ff\ue000～\uffff😀\U0010ffff")...))
	}
	return text
}

func (m jsonMaker) quote(text []rune) string {
	quoted := `"`
	for _, r := range text {
		if m.IntN(4) > 0 {
			plain := rawjson.Quote(string(r))
			quoted += string(plain[1 : len(plain)-1])
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			quoted += fmt.Sprintf(checktest.Pick(m.Rand, `\u%04x`, `\u%04X`), unit)
		}
	}
	return quoted + `"`
}

func (m jsonMaker) value(depth int) string {
	space := checktest.Pick(m.Rand, "", "", " ", "\r\n\t")
	var parts []string
	switch kind := m.IntN(7); {
	case kind == 0:
		return checktest.Pick(m.Rand, "null", "true", "false", "-0", "0.0", "1.0", "1E2", "1e21", "1e-7", "0.000001",
			"5e-324", "100000000000000000000")
	case kind == 1:
		return fmt.Sprint(m.Int64N(1<<54)>>m.IntN(54) - 1<<m.IntN(53))
	case kind == 2:
		return strconv.FormatFloat(math.Float64frombits(m.Uint64()&^(1<<52)), checktest.Pick[byte](m.Rand, 'e', 'E'),
			checktest.Pick(m.Rand, -1, 3, 20), 64)
	case kind == 3 || depth == 0:
		return m.quote(m.runes())
	case kind == 4:
		for range m.IntN(4) {
			parts = append(parts, m.value(depth-1)+space)
		}
		return "[" + space + strings.Join(parts, ","+space) + "]"
	}
	var names []string
	for range checktest.Pick(m.Rand, 0, 1, 2, 3, 5, 40) {
		if name := m.runes(); !slices.Contains(names, string(name)) {
			names = append(names, string(name))
			parts = append(parts, m.quote(name)+space+":"+space+m.value(depth/2))
		}
	}
	return "{" + space + strings.Join(parts, space+",") + space + "}"
}

func TestCanonicalFormEqualsTheReferenceImplementation(t *testing.T) {
	maker := jsonMaker{rand.New(rand.NewPCG(8785, 1))}
	for range 1500 {
		input := []byte("[" + maker.value(3) + "]")
		if _, err := receipts.Canonical(input); err != nil && strings.Contains(err.Error(), "would change the number") {
			continue
		}
		wantCanonical(t, input, string(testkit.Must(jcs.Transform(input))))
	}
}

func TestOtherDialects(t *testing.T) {
	for input, want := range map[string]string{
		`[1, 1.0, -0.0, -0, 1.50, 1E2, 0.0001, 0.00001, 2.5e-5, 1e15, 1e16, ` +
			`1.5e300]`: `[1,1.0,-0.0,0,1.5,100.0,0.0001,1e-05,2.5e-05,1000000000000000.0,1e+16,1.5e+300]`,
		`[123456789012345678901234567890]`:        `[123456789012345678901234567890]`,
		`{"\ud83d\ude00": "\u00e9\n\/", "～": {}}`: `{"～":{},"😀":"é\n/"}`,
	} {
		checktest.Equal(t, "Python's form", testkit.Must(format.PythonJSON([]byte(input))), want)
	}
	_, err := format.PythonJSON([]byte("1e400"))
	checktest.WantCode(t, err, findings.CodeAmbiguous)
	checktest.Equal(t, "JavaScript's form",
		testkit.Must(format.JavaScriptJSON([]byte(`{"":0,"a":0,"4294967295":0,"10":0,"02":0,"2":0,"0":0,"-1":0}`))),
		`{"0":0,"2":0,"10":0,"":0,"-1":0,"02":0,"4294967295":0,"a":0}`)
}

func FuzzCanonical(f *testing.F) {
	f.Add([]byte(`{"b":[1.0,-0,1e21,"\u00e9\\\"",null], "\ud83d\ude00":{"～":true,"":{}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		checked, err := format.CheckedCanonical(text)
		if err != nil || !jsontext.Value(text).IsValid() {
			return
		}
		wantCanonical(t, text, checked)
		checktest.Equal(t,
			"the reference's form", string(testkit.Must(jcs.Transform([]byte("["+string(text)+"]")))), "["+checked+"]")
		python := testkit.Must(format.PythonJSON(text))
		checktest.Equal(t, "Python's form, written again", testkit.Must(format.PythonJSON([]byte(python))), python)
	})
}
