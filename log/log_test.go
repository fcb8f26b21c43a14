package log_test

import (
	"bytes"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/torchwood"
	"github.com/transparency-dev/tessera/api"
	tessera "github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/fsck"
	"golang.org/x/mod/sumdb/tlog"

	rapi "rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/web/httpclient"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// witnessedLog starts a log with the member acme, and returns acme's token.
func witnessedLog(t *testing.T, count int) (*rig.Log, []*rig.Witness, string) {
	t.Helper()
	witnesses := rig.NewWitnesses(t, count)
	l := rig.NewLog(t, "log.example", witnesses...)
	return l, witnesses, l.Member("acme")
}

func leafOf(name string, receipt []byte) proofs.Leaf {
	return proofs.NewLeaf(testkit.Must(receipts.Checker{Keys: testkit.Keyring(name)}.CheckOne(receipt)))
}

func proofOf(t *testing.T, l *rig.Log, trust *proofs.Trust, receipt []byte) (proofs.Inclusion, proofs.Head) {
	t.Helper()
	proof, head, err := l.Owner.Proof(t.Context(), trust, leafOf("acme", receipt).Hash(), rig.Timeout)
	testkit.NoError(t, err)
	return proof, head
}

func TestOtherImplementationsAcceptProofsAndTiles(t *testing.T) {
	t.Parallel()
	l, _, _ := witnessedLog(t, 2)
	trust := l.Trust()
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 520)
	policy := testkit.Must(torchwood.ParsePolicy([]byte(trust.Policy.String())))
	const records = 4
	logged := 0
	for _, size := range []int{5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 255, 256, 257, 511, 512, 513} {
		if head := l.Add(chain[logged : size-records]...).Head; head.Size != uint64(size) {
			t.Fatalf("the head has %d entries, want %d", head.Size, size)
		}
		logged = size - records
		for i, receipt := range chain[:logged] {
			if edge := (i + records + 2) % 256; size > 17 && edge > 4 && i < logged-2 {
				continue
			}
			proof, _ := proofOf(t, l, trust, receipt)
			leaf := leafOf("acme", receipt)
			text := testkit.Must(proof.MarshalText())
			if err := torchwood.VerifyProof(policy, tlog.RecordHash(leaf[:]), text); err != nil {
				t.Fatalf("index %d at size %d: %v", proof.Index, size, err)
			}
			leaf[40] ^= 1
			if torchwood.VerifyProof(policy, tlog.RecordHash(leaf[:]), text) == nil {
				t.Fatal("the independent verifier takes any leaf")
			}
		}
	}

	hashBundle := func(data []byte) (hashes [][]byte, _ error) {
		var bundle api.EntryBundle
		err := bundle.UnmarshalText(data)
		for _, entry := range bundle.Entries {
			hash := tlog.RecordHash(entry)
			hashes = append(hashes, hash[:])
		}
		return hashes, err
	}
	overHTTP := testkit.Must(tessera.NewHTTPFetcher(testkit.Must(httpclient.ParseURL(l.URL)), nil))
	overHTTP.SetAuthorizationHeader("Bearer " + l.Token(rapi.NewMember{Name: "auditor", Kind: registry.KindAuditor}))
	for _, fetcher := range []fsck.Fetcher{overHTTP, tessera.FileFetcher{Root: filepath.Join(l.Dir, "tree")}} {
		checkpoint := testkit.Must(fetcher.ReadCheckpoint(t.Context()))
		if !bytes.Contains(checkpoint, []byte("\n51")) {
			t.Fatalf("the check would stop at %s", checkpoint)
		}
		testkit.NoError(t, fsck.New("log.example", testkit.Must(l.VKey.LogVerifier()), fetcher, hashBundle,
			fsck.Opts{N: 2}).Check(t.Context()))
	}
}

func TestALateProofCarriesTheEarlyHead(t *testing.T) {
	t.Parallel()
	l, _, _ := witnessedLog(t, 2)
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 700)
	early := l.Add(chain[:3]...).Head
	rig.NextSecond()
	late := l.Add(chain[3:]...).Head
	l.Options.Refresh = 50 * time.Millisecond
	l.Restart()
	trust := l.Trust()
	rig.Eventually(t, "the idle log's head is cosigned afresh", func() bool {
		return testkit.Must(l.Owner.Head(t.Context(), trust, 0)).FreshAsOf.After(late.ExistedBy)
	})
	for receipt, want := range map[int]*proofs.Head{0: early, 2: early, 3: late} {
		_, head := proofOf(t, l, trust, chain[receipt])
		if head.Tree != want.Tree || !head.ExistedBy.Equal(want.ExistedBy) {
			t.Errorf("receipt %d is proved at size %d by %v, want %d by %v", receipt, head.Size, head.ExistedBy,
				want.Size, want.ExistedBy)
		}
	}
	testkit.Must(l.Owner.Consistency(t.Context(), early.Tree, late.Tree))
	_, err := l.Owner.Consistency(t.Context(), proofs.Tree{Size: early.Size}, late.Tree)
	testkit.ErrorContains(t, err, "does not extend")
}

func TestWithoutAQuorumReceiptsAreTakenButNothingFailsOpen(t *testing.T) {
	t.Parallel()
	l, witnesses, _ := witnessedLog(t, 4)
	trust := l.Trust()
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 2)
	before := l.Add(chain[0]).Head
	witnesses[0].Answer(rig.Down)
	witnesses[1].Answer(rig.Down)
	report := testkit.Must(l.Owner.Add(t.Context(), testkit.Items(chain[1]),
		client.AddOptions{Wait: 500 * time.Millisecond}))
	if report.Added != 1 || report.Verdict != findings.Unproven || report.Head != nil ||
		!strings.Contains(report.Findings[0].Message, "not yet witnessed") {
		t.Fatalf("got %+v", report)
	}
	if head := testkit.Must(l.Owner.Head(t.Context(), trust, 0)); head.Tree != before.Tree {
		t.Errorf("the checkpoint moved to %d without a quorum", head.Size)
	}
	witnesses[1].Answer(nil)
	if _, head := proofOf(t, l, trust, chain[1]); len(head.Cosignatures) != 3 {
		t.Errorf("got %d cosignatures", len(head.Cosignatures))
	}
}

func TestASlowWitnessDelaysNothingAndCatchesUp(t *testing.T) {
	t.Parallel()
	l, witnesses, _ := witnessedLog(t, 4)
	slow := witnesses[3]
	release := make(chan struct{})
	var cancelled atomic.Bool
	slow.Answer(func(out http.ResponseWriter, r *http.Request) {
		<-release
		cancelled.CompareAndSwap(false, r.Context().Err() != nil)
		slow.Handler().ServeHTTP(out, r)
	})
	for _, receipt := range testkit.Bookings(testkit.Signer("acme"), "BK", 3) {
		l.Add(receipt)
	}
	close(release)
	trust := l.Trust()
	rig.Eventually(t, "the slow witness is on the newest head", func() bool {
		return len(testkit.Must(l.Owner.Head(t.Context(), trust, 0)).Cosignatures) == 4
	})
	if cancelled.Load() {
		t.Error("the slow witness's request was cancelled")
	}
}

func TestARetiredKeyKeepsWhatItLogged(t *testing.T) {
	t.Parallel()
	l, _, _ := witnessedLog(t, 1)
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 2)
	l.Add(chain[0])
	testkit.Must(l.Owner.RetireKeys(t.Context(), "acme",
		rapi.Retirement{Keys: []receipts.Key{testkit.Key("acme").Public()}}))
	report := testkit.Must(l.Owner.Add(t.Context(), testkit.Items(chain...), client.AddOptions{}))
	if report.Repeated != 1 || report.Added != 0 || testkit.Codes(report.Findings) != "key-ended" {
		t.Errorf("got %+v", report)
	}
	trust := l.Trust()
	proof := testkit.Must(testkit.Must(l.Owner.Prove(t.Context(), client.ProveOptions{Items: testkit.Items(chain[0])})).
		File())
	verifier := proofs.Verifier{Trust: trust, Keys: testkit.Must(trust.Keyring())}
	for text, want := range map[string]findings.Verdict{string(proof): receipts.Holds, string(chain[0]): findings.Unproven} {
		if got := verifier.Verify(proofs.BytesSource("file", []byte(text))); got.Verdict != want {
			t.Errorf("got %s (%v), want %s", got.Verdict, got.Findings, want)
		}
	}
}

func TestKeptReceiptsComeBackByteForByte(t *testing.T) {
	t.Parallel()
	l, _, token := witnessedLog(t, 0)
	signer := testkit.Signer("acme")
	spaced := bytes.ReplaceAll(
		testkit.Sign(signer, "BK-1", `,"guest":{"name":"Zo\u00eb"},"nights":2`),
		[]byte(`,"`),
		[]byte(",\r\n\t\""),
	)
	// What is not signed is not indexed, whatever it is called.
	unsigned := bytes.Replace(
		testkit.Sign(signer, "BK-2", `,"nights":2`),
		[]byte(`"alg"`),
		[]byte(`"booking_id":"BK-1","alg"`),
		1,
	)
	large := [][]byte{}
	for range 5 {
		large = append(large, testkit.Sign(signer, "BK-3", `,"note":"`+strings.Repeat("x", 900_000)+`"`))
	}
	l.Add(spaced)
	l.Keep(append([][]byte{spaced, unsigned}, large...)...)
	l.Keep(bytes.ReplaceAll(spaced, []byte("\r\n\t"), nil)) // The first copy stays.
	l.Restart()
	for conditions, want := range map[string][][]byte{
		"booking_id=BK-1":           {spaced},
		"guest.name=Zoë":            {spaced},
		"nights=2":                  {spaced, unsigned},
		"nights=2 booking_id=BK-2":  {unsigned},
		"booking_id=BK-3":           large,
		"signature.booking_id=BK-1": nil,
		"booking_id=BK":             nil,
	} {
		var out bytes.Buffer
		count := testkit.Must(
			l.Client(token).Export(t.Context(), &out, "", testkit.Must(rapi.ParseWhere(strings.Fields(conditions)))),
		)
		if count != len(want) || (count > 0 && !bytes.Equal(out.Bytes(), testkit.Lines(want...))) {
			t.Errorf("%s: got %d receipts: %.300s", conditions, count, &out)
		}
	}
}
