package witness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
)

func TestPublishedLogList(t *testing.T) {
	logs := testkit.Must(ParseLogList(testkit.ReadFile(t,
		testkit.Vector(t, "tlog", "policies", "witness-network-testing.loglist"))))
	w, _ := lone(t)
	for _, want := range []int{9, 0} {
		if added, refused, err := AddLogs(w.dir, logs...); added != want || refused != nil || err != nil {
			t.Fatalf("added %d, want %d: %v %v", added, want, refused, err)
		}
	}
	got := w.Status().Logs[0]
	if got.Origin != "arche2025h1.staging.ct.transparency.dev" || got.Contact == "" || got.HasURL {
		t.Fatal(got)
	}
}

func TestLogList(t *testing.T) {
	a := memlog.New("a.example").VKey
	b := memlog.New("b.example").VKey
	list := fmt.Sprintf(
		"# Logs\nlogs/v0\n\nvkey %s\nqpd 24\ncontact Zoë (at) a\n\nvkey %s\norigin b tree\nqpd 86400\ncontact b\n", a,
		b)
	want := []Log{{VKey: a, Contact: "Zoë (at) a"}, {VKey: b, Origin: "b tree", Contact: "b"}}
	for _, saved := range []string{
		list, strings.TrimSpace(list), "\ufeff" + list, strings.ReplaceAll(list, "\n", "\r\n"), strings.ReplaceAll(list,
			"\n", "\r"), strings.ReplaceAll(list, "qpd ", "  qpd\t"),
		testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(list)),
	} {
		if got, err := ParseLogList([]byte(saved)); !slices.Equal(got, want) {
			t.Errorf("%q gives %v, %v", saved, got, err)
		}
	}
	for bad, cause := range map[string]string{
		"":                                       "logs/v0 is expected",
		strings.Replace(list, "v0", "v1", 1):     "line 2: expected logs/v0",
		strings.Replace(list, "qpd 24\n", "", 1): "line 5: expected origin or qpd",
		strings.Replace(list, "qpd 24", "qpd x", 1):         "line 5: qpd must be",
		strings.Replace(list, "a.example", "x.org", 1):      "line 4: the vkey",
		strings.Replace(list, "ë", "\xeb", 1):               "line 6: not UTF-8",
		strings.Replace(list, "origin b tree", "origin", 1): "line 9: origin lacks its value",
		strings.TrimSuffix(list, "contact b\n"):             "contact is expected",
		strings.ReplaceAll(list[7:], "\n", " "):             "line 1: expected logs/v0",
		strings.Repeat("#", MaxLogList+1):                   "at most 16 MiB",
	} {
		_, err := ParseLogList([]byte(bad))
		testkit.ErrorContains(t, err, cause)
	}
}
