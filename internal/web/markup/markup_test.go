package markup_test

import (
	"testing"

	"rlog/internal/web/markup"
)

func TestTextStaysText(t *testing.T) {
	got := markup.Format(`<p title="%s">%s%s</p>`, `"'><`, markup.Quoted("<b>&\u202e"), 7)
	if want := `<p title="&#34;&#39;&gt;&lt;"><bdi>&lt;b&gt;&amp;\u202e</bdi>7</p>`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestProseKeepsWhatAPersonWrote(t *testing.T) {
	const scotland = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
	for text, want := range map[string]string{
		"one\r\ntwo\n\tthree": "one\ntwo\n\tthree",
		"👩\u200d👩\u200d👧 ❤️":  "👩\u200d👩\u200d👧 ❤️",
		"می\u200cخواهم":       "می\u200cخواهم",
		scotland:              scotland,
		"pay\u200dpal":        `pay\u200dpal`,
		"a\U000e0067":         `a\udb40\udc67`,
		"<i>\u202e\x1b\r":     `&lt;i&gt;\u202e\u001b\u000d`,
	} {
		if got := string(markup.Prose(text)); got != `<bdi class="prose">`+want+"</bdi>" {
			t.Errorf("%q: got %q", text, got)
		}
	}
}
