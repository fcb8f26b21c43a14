package log_test

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"rlog/internal/textfile"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
)

func fetchText(t *testing.T, url string) string {
	response, err := http.Get(url)
	testkit.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.NoError(t, err)
	return string(text)
}

func TestOneWitnessWithEvidenceIsBelievedAndOneWithoutIsNot(t *testing.T) {
	p := newPolicyRig(t, 4, 4)
	head := p.book()
	secret := strings.TrimSpace(string(testkit.ReadFile(t, filepath.Join(p.Dir, "log.key"))))
	rival := testkit.Must(proofs.SignCheckpoint(proofs.Tree{Size: head.Size}, testkit.Must(note.NewSigner(secret))))
	refuseWith := func(evidence *proofs.Evidence) http.HandlerFunc {
		return func(out http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				out.WriteHeader(http.StatusForbidden)
			}
			_, _ = out.Write(testkit.Must(textfile.MarshalIndented(evidence)))
		}
	}

	p.witnesses[0].Answer(refuseWith(proofs.NewEvidence(head.Checkpoint, head.Checkpoint, proofs.Hash{}, nil)))
	p.book()
	rig.Eventually(t, "w1 has refused", func() bool { return p.statusOf(1).Problem != "" })
	if status := testkit.Must(p.Owner.Status(t.Context(), 0)); status.Forked || len(status.Problems) > 0 {
		t.Fatal(status)
	}

	p.witnesses[0].Answer(refuseWith(proofs.NewEvidence(head.Checkpoint, rival, proofs.Hash{}, nil)))
	rig.Eventually(t, "the log knows", func() bool { return testkit.Must(p.Owner.Status(t.Context(), 0)).Forked })
	p.book() // The other three still make a quorum.
	for path, want := range map[string]string{
		"/":          "signed two different histories",
		"/readyz":    "two histories",
		"/v1/status": "w1.example holds the evidence",
	} {
		if text := fetchText(t, p.URL+path); !strings.Contains(text, want) || strings.Contains(text, "still hold") {
			t.Errorf("want %q at %s: %s", want, path, text)
		}
	}
}
