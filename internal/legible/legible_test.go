package legible_test

import (
	"testing"

	"rlog/internal/legible"
)

func TestEverydayTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"", "BK-7", "two\nlines, with  spaces", "Zoë Müller-Ångström paid €120 — in Łódź", "Nguyễn", "Straße",
		"Возврат денег", "Επιστροφή", "東京行き2名、返金。", "환불 요청", "שלום עולם", "नमस्ते", "she said “no” twice", "ok 👍",
	} {
		if got := legible.Spell(text); got != text {
			t.Errorf("%q is spelled %q", text, got)
		}
	}
}

func TestWhatCouldMisleadIsSpelledOut(t *testing.T) {
	for text, want := range map[string]string{
		"pay \u202e001":              "pay <U+202E>001",
		"a\u200bb\u00ad\u3164":       "a<U+200B>b<U+00AD><U+3164>",
		"a\U000e0041\ufe0f\u2800":    "a<U+E0041><U+FE0F><U+2800>",
		" a\u00a0b\r\tc\n":           "<U+0020>a<U+00A0>b<U+000D><U+0009>c<U+000A>",
		"1\u03360":                   "1<U+0336>0",
		"p\u0430ypal":                "p<U+0430>ypal",
		"\u0412\u041a-7":             "<U+0412><U+041A>-7",
		"1\u041e0":                   "1<U+041E>0",
		"東p\u0430y":                  "<U+6771>p<U+0430>y",
		"BK\u20117 \uff11\U0001d400": "BK<U+2011>7 <U+FF11><U+1D400>",
		"\u2212100":                  "<U+2212>100",
		"\u0261o \u212a \u13aa":      "<U+0261>o <U+212A> <U+13AA>",
		"100 \u05d0 900":             "100 <U+05D0> 900",
		"\u0665":                     "<U+0665>",
		"д\u0301\u0301\u0301\u0301":  "д\u0301\u0301\u0301<U+0301>",
	} {
		if got := legible.Spell(text); got != want {
			t.Errorf("%+q is spelled %q, want %q", text, got, want)
		}
	}
	if !legible.Has("a\u200b", legible.Hidden) || legible.Has("p\u0430y", legible.Hidden) {
		t.Error("a hidden character and a look-alike are confused")
	}
}
