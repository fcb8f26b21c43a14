package sello_test

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/sello"
)

var call = samples.SelloCall{Service: "ann", Token: "t", Time: time.Date(2026, time.May, 1, 9, 0, 0, 0, time.UTC)}

func ownerKey(name string) *sello.OwnerKey {
	return testkit.Must(sello.ParseOwnerKey(hex.AppendEncode(nil, samples.SelloOwnerKey(name).Bytes())))
}

func withHeader(label int, value any) []byte {
	changed := call
	changed.Header = map[int]any{label: value}
	return changed.Envelope()
}

func TestEnvelopesAreReadAsStrictlyAsSelloDoes(t *testing.T) {
	good := call.Envelope()
	entry := string(samples.SelloEntry(good))
	mapAt := 3 + int(good[2])
	edited := slices.Clone(good)
	edited[mapAt+20]++
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"CBOR":            {good, "holds"},
		"an entry":        {[]byte(`{"logUrl":"x","index":3,"proof":{},` + entry[1:]), "holds"},
		"a log's answer":  {[]byte(`{"completeness":"complete","entries":[` + entry + "]}"), "holds"},
		"another header":  {withHeader(33, "x"), "holds"},
		"a known crit":    {withHeader(2, []int{-65538}), "holds"},
		"edited":          {edited, "fails bad-signature"},
		"tagged":          {slices.Concat([]byte{0xd2}, good), "fails malformed"},
		"trailing":        {slices.Concat(good, []byte{0}), "fails malformed"},
		"cut":             {good[:200], "fails malformed"},
		"unprotected":     {slices.Concat(good[:mapAt], []byte{0xa1, 1, 1}, good[mapAt+1:]), "fails malformed"},
		"a long length":   {slices.Concat(good[:1], []byte{0x59, 0}, good[2:]), "fails malformed"},
		"a line end":      {[]byte(entry[:40] + `\n` + entry[40:]), "fails malformed"},
		"no kid":          {withHeader(4, []byte{}), "fails malformed"},
		"a short token":   {withHeader(-65538, []byte{1}), "fails malformed"},
		"plain HTTP":      {withHeader(-65539, "http://log.example/api"), "fails malformed"},
		"ES256":           {withHeader(1, -7), "fails unsupported-algorithm"},
		"an unknown crit": {withHeader(2, []int{33}), "unproven unsupported-shape"},
		"a newer version": {withHeader(-65537, "0.2.0"), "unproven unsupported-shape"},
		"too large":       {slices.Concat(good, make([]byte, 1<<20)), "fails too-large"},
	} {
		report := proofs.Verifier{Keys: testkit.Keyring("bob", "ann")}.Verify(proofs.BytesSource("f", c.file))
		got := string(report.Verdict)
		for _, finding := range report.Findings {
			got += " " + string(finding.Code)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s: %v", name, got, c.want, report.Findings)
		}
	}
}

func TestAnOpeningShowsItsOwnReceiptAndNoOther(t *testing.T) {
	defining := call
	defining.Body = map[string]any{"service-defined-fields": map[string]any{
		"ann.example": map[string]any{
			"booking_id": "A1",
			"seats":      2,
			"raw":        []byte{1},
			"service":    "other",
			"list":       []int{1},
		},
		"bob.example": map[any]any{"forged": 1, 1000: 1, -1: cbor.Tag{Number: 99, Content: 1}},
		"eve.example": map[string]any{},
	}}
	sealed := samples.SelloEntry(defining.Envelope())
	opened := testkit.Must(ownerKey("owner").Open(sealed, "ann.example"))
	fields := testkit.Must(testkit.Must(sello.Read(opened)).Fields(nil).MarshalJSON())
	for _, want := range []string{
		`"booking_id":"A1","list":"[1]","raw":"01","result-status":"success","seats":2,"service":"ann.example"`,
		`"timestamp":"2026-05-01T09:00:00Z"`,
	} {
		if !bytes.Contains(fields, []byte(want)) {
			t.Errorf("no %s in %s", want, fields)
		}
	}
	if body, err := sello.Read(sealed); body != nil || err != nil {
		t.Errorf("a sealed receipt gave %v, %v", body, err)
	}
	_, opening, _ := strings.Cut(string(opened), ",")
	other := strings.TrimSuffix(string(samples.SelloEntry(call.Envelope())), "}") + "," + opening
	for _, forged := range []string{other, strings.Replace(string(opened), "ann.example", "bob.example", 1)} {
		if _, err := sello.Read([]byte(forged)); err == nil || findings.From(err).Code != findings.CodeBadOpening {
			t.Errorf("%s: %v", forged, err)
		}
	}
	_, err := ownerKey("thief").Open(sealed, "ann.example")
	if err == nil || findings.From(err).Code != sello.CodeSealed {
		t.Errorf("another's key: %v", err)
	}
}

func TestBodiesThatSelloRefuses(t *testing.T) {
	for _, c := range []struct {
		name  string
		value any
	}{
		{"extra", 1},
		{"result-status", "denied"},
		{"timestamp", "2026-05-01T09:00:00Z"},
		{"timestamp", cbor.Tag{Content: "2026-05-01T9:00:00Z"}},
		{"timestamp", cbor.Tag{Content: "2026-05-01T09:00:00,5Z"}},
		{"action-input-hash", []byte{1}},
		{"action-output-hash", strings.Repeat("a", 32)},
		{"agent-identifier", "x"},
		{"action-type", 1.5},
		{"action-type", cbor.Tag{Number: 99, Content: "book"}},
		{"service-defined-fields", map[string]int{"ann.example": 1}},
	} {
		bad := call
		bad.Body = map[string]any{c.name: c.value}
		_, err := ownerKey("owner").Open(samples.SelloEntry(bad.Envelope()), "ann.example")
		if err == nil || findings.From(err).Code != findings.CodeMalformed {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestFormsOfAnOwnersKey(t *testing.T) {
	key := samples.SelloOwnerKey("owner")
	encoded := base64.RawURLEncoding.EncodeToString(key.Bytes())
	block := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(key))})
	for _, text := range []string{encoded, "\ufeffsello_owner_dev_" + encoded + "\r\n", string(block)} {
		testkit.Must(
			testkit.Must(sello.ParseOwnerKey([]byte(text))).Open(samples.SelloEntry(call.Envelope()), "ann.example"),
		)
	}
	if _, err := sello.ParseOwnerKey([]byte(encoded[1:])); err == nil || strings.Contains(err.Error(), encoded[1:]) {
		t.Errorf("a cut key: %v", err)
	}
}

var root = testkit.Key("root").Public().Public

func TestARegistry(t *testing.T) {
	registry, signature := samples.SelloRegistry(map[string]time.Time{"ann": {}, "bob": call.Time})
	var got []string
	for _, service := range testkit.Must(sello.ParseRegistry(registry, append(signature, '\n'), root)) {
		got = append(got, fmt.Sprint(service.Identifier, " ", service.Key.ID, " ", len(service.Key.Ends)))
	}
	if want := []string{"ann.example 616e6e 0", "bob.example 626f62 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := sello.ParseRegistry(append(registry, ' '), signature, root); err == nil {
		t.Error("a changed registry was taken")
	}
	for _, edit := range [][]string{
		{"616e6e", "616E6E"}, {"ann.example", ""}, {"revoked_at", "at"}, {`"616e6e"`, `"626f62"`},
		{"{", "{" + strings.Repeat(" ", sello.MaxRegistrySize)},
	} {
		text := samples.Edit(registry, edit...)
		if _, err := sello.ParseRegistry(text, samples.SelloRegistrySignature(text), root); err == nil {
			t.Errorf("%.20q was taken", edit)
		}
	}
}

func FuzzRegistry(f *testing.F) {
	registry, _ := samples.SelloRegistry(map[string]time.Time{"ann": call.Time})
	f.Add(registry)
	f.Fuzz(func(t *testing.T, text []byte) {
		services, _ := sello.ParseRegistry(text, samples.SelloRegistrySignature(text), root)
		for _, service := range services {
			if _, err := receipts.NewPublicKey(service.Key.Public.Bytes()); err != nil || service.Identifier == "" {
				t.Fatalf("%s gave %v", text, service)
			}
		}
	})
}

func FuzzOpening(f *testing.F) {
	opened := testkit.Must(ownerKey("owner").Open(samples.SelloEntry(call.Envelope()), "ann.example"))
	f.Add(opened)
	f.Fuzz(func(t *testing.T, text []byte) {
		_, _ = sello.ParseOwnerKey(text)
		if body, _ := sello.Read(text); body != nil && (body.Service != "ann.example" || !body.Time.Equal(call.Time)) {
			t.Fatalf("%s reads as %v", text, body)
		}
	})
}

func TestSellosOwnVectors(t *testing.T) {
	var published struct {
		Common struct {
			Keys      map[string]string `json:"keys"`
			Registry  string            `json:"registry_json"`
			Signature string            `json:"registry_signature_base64url"`
		} `json:"common"`
		Vectors []struct {
			Name string            `json:"name"`
			Body map[string]string `json:"receipt_body"`
		} `json:"vectors"`
	}
	read := func(name string) []byte { return testkit.ReadFile(t, testkit.Vector(t, "upstream", "sello", name)) }
	testkit.NoError(t, json.Unmarshal(read("sello-v0.1.json"), &published))
	common := published.Common
	rootKey := testkit.Must(hex.DecodeString(common.Keys["trust_root_public_key_ed25519"]))
	services := testkit.Must(sello.ParseRegistry(
		[]byte(common.Registry), []byte(common.Signature), testkit.Must(receipts.NewPublicKey(rootKey))))
	owner := testkit.Must(sello.ParseOwnerKey([]byte(common.Keys["owner_private_key_x25519"])))
	if len(published.Vectors) != 3 {
		t.Fatalf("there are %d vectors", len(published.Vectors))
	}
	for _, vector := range published.Vectors {
		opened := testkit.Must(owner.Open(samples.SelloEntry(read(vector.Name+".cbor")), services[0].Identifier))
		fields := testkit.Must(sello.Read(opened)).Fields(nil)
		for name, want := range vector.Body {
			if !fields.Is(name, want) {
				t.Errorf("%s: %s is %s, want %s", vector.Name, name, fields.Get(name), want)
			}
		}
	}
}
