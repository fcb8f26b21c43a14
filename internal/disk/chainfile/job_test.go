package chainfile_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rlog/internal/disk/chainfile"
	"rlog/internal/disk/linefile"
	"rlog/internal/disk/stream"
	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// A desk is a chain's file, and how jobs on it are run.
type desk struct {
	t        *testing.T
	path     string
	key      *receipts.PrivateKey
	unsalted bool
	live     bool
	injector faults.Injector
}

func newDesk(t *testing.T) *desk {
	return &desk{t: t, path: filepath.Join(t.TempDir(), "r.jsonl"), key: testkit.Key("ann")}
}

// calls differ only in their salted values.
func calls(from, to int) (text string) {
	for i := from; i <= to; i++ {
		text += fmt.Sprintf(`{"tool_name":"book","tool_args":{"n":%d},"result":"ok"}`+"\n", i)
	}
	return text
}

func (d *desk) run(ctx context.Context, input io.Reader) (chainfile.Tally, error) {
	job := chainfile.Job{Signer: receipts.NewSigner(d.key), Report: func([]*findings.Finding) {}}
	job.Signer.AgentID = "agent"
	job.Signer.PolicyID = "none"
	var err error
	job.Chain, err = chainfile.Open(d.path, job.Signer, chainfile.Options{Intercept: d.injector.Intercept})
	if err != nil {
		return chainfile.Tally{}, err
	}
	defer job.Chain.Close()
	if !d.unsalted {
		job.ValuesPath = vault.Beside(d.path)
		job.Values = testkit.Must(vault.OpenWriter(job.ValuesPath))
		job.Values.Intercept(d.injector.Intercept)
		defer job.Values.Close()
	}
	job.Input = stream.Open(ctx, []proofs.Source{{
		Name: "calls", Reading: receipts.ReadOptions{Calls: true, Live: d.live},
		Open: func() (io.ReadCloser, error) { return io.NopCloser(input), nil },
	}})
	defer job.Input.Close()
	return job.Run()
}

func (d *desk) sign(text string) chainfile.Tally {
	d.t.Helper()
	tally, err := d.run(d.t.Context(), strings.NewReader(text))
	testkit.NoError(d.t, err)
	return tally
}

// signAndStop leaves a run that has signed all of text, and was told to stop.
func (d *desk) signAndStop(text string) {
	d.t.Helper()
	ctx, cancel := context.WithCancel(d.t.Context())
	cancel()
	live := d.live
	d.live = true
	_, err := d.run(ctx, strings.NewReader(text))
	testkit.NoError(d.t, err)
	d.live = live
}

// numbers checks the chain, and returns the n of each receipt's call.
func (d *desk) numbers() (all []string) {
	d.t.Helper()
	text := testkit.ReadFile(d.t, d.path)
	keys := testkit.Must(receipts.NewKeyring(d.key.Public()))
	report := proofs.Verifier{Keys: keys}.Verify(proofs.BytesSource("r", text))
	if report.Verdict != receipts.Holds || report.Chains != 1 {
		d.t.Fatalf("%d chains, with the findings %v", report.Chains, report.Findings)
	}
	var store vault.Store
	defer store.Close()
	testkit.NoError(d.t, store.Add(vault.Beside(d.path)))
	for item := range receipts.ReadBytes("", text) {
		content := testkit.Must(store.Content(testkit.Must(receipts.UnverifiedFields(item.JSON))))
		if content == nil {
			d.t.Fatalf("line %d has no values", item.Line)
		}
		all = append(all, string(content.Fields().Value("tool_args.n")))
	}
	return all
}

func (d *desk) expect(ranges ...int) {
	d.t.Helper()
	var want []string
	for pair := range slices.Chunk(ranges, 2) {
		for n := pair[0]; n <= pair[1]; n++ {
			want = append(want, fmt.Sprint(n))
		}
	}
	if got := d.numbers(); !slices.Equal(got, want) {
		d.t.Fatalf("signed %d calls, %.200s; want %d, in the ranges %v", len(got), fmt.Sprint(got), len(want), ranges)
	}
}

// bulkyCalls fill several batches, whatever the clock does.
func bulkyCalls(count int) string {
	return strings.ReplaceAll(calls(1, count), `"ok"`, `"`+strings.Repeat("x", 2<<20)+`"`)
}

func TestEveryWriteOfSigningFailsEachWay(t *testing.T) {
	t.Parallel()
	const count = 3
	text := bulkyCalls(count)
	writes := []faults.Write{{Kind: "remove unfinished", Nth: 1}}
	for _, kind := range []faults.Kind{
		"save unfinished", "write .r.jsonl.values", "sync .r.jsonl.values", "write r.jsonl", "sync r.jsonl",
	} {
		writes = append(writes, faults.Write{Kind: kind, Nth: 1}, faults.Write{Kind: kind, Nth: 2})
	}
	healthy := newDesk(t)
	healthy.sign(text)
	for _, write := range healthy.injector.Writes() {
		if !slices.Contains(writes, faults.Write{Kind: write.Kind, Nth: 1}) {
			t.Errorf("no fault is tried on %q", write.Kind)
		}
	}
	for _, write := range writes {
		for _, way := range faults.Ways {
			fault := faults.Fault{Write: write, Way: way}
			t.Run(fault.String(), func(t *testing.T) {
				d := newDesk(t)
				d.injector.Arm(fault)
				_, err := d.run(t.Context(), strings.NewReader(text))
				if !d.injector.Struck() {
					t.Fatal("the fault never struck")
				}
				if err != nil && !errors.Is(err, faults.ErrInjected) {
					t.Fatal(err)
				}
				d.injector = faults.Injector{}
				if err != nil {
					d.sign(text)
				}
				d.expect(1, count)
			})
		}
	}
}

func TestAKillAtAnyByteIsResumed(t *testing.T) {
	t.Parallel()
	whole := newDesk(t)
	whole.signAndStop(calls(1, 2))
	chain := testkit.ReadFile(t, whole.path)
	line := bytes.IndexByte(chain, '\n')
	for _, size := range []int{0, 1, 2, 100, line - 1, line, line + 1, line + 2, len(chain) - 2, len(chain) - 1} {
		d := newDesk(t)
		testkit.NoError(t, os.CopyFS(filepath.Dir(d.path), os.DirFS(filepath.Dir(whole.path))))
		testkit.NoError(t, os.Truncate(d.path, int64(size)))
		d.sign(calls(1, 3))
		d.expect(1, 3)
	}
}

// A failingKey signs so many messages, as an ssh-agent that then restarts.
type failingKey struct {
	ed25519.PrivateKey
	left int
}

func (k *failingKey) Sign(random io.Reader, message []byte, options crypto.SignerOpts) ([]byte, error) {
	k.left--
	if k.left == -1 {
		return nil, errors.New("the agent is away")
	}
	return k.PrivateKey.Sign(random, message, options)
}

func TestAFailingKeySkipsNoCall(t *testing.T) {
	d := newDesk(t)
	d.key = testkit.Must(receipts.KeyFromSigner(&failingKey{ed25519.NewKeyFromSeed(make([]byte, 32)), 40}))
	tally, err := d.run(t.Context(), strings.NewReader(calls(1, 100)))
	testkit.ErrorContains(t, err, "the agent is away")
	if tally.Signed != 40 || tally.Last.Line != 40 {
		t.Errorf("the tally is %+v", tally)
	}
	if tally := d.sign(calls(1, 100)); tally.Resumed != 40 || tally.Signed != 60 {
		t.Errorf("the tally is %+v", tally)
	}
	d.expect(1, 100)
}

func TestOnlyTheCallsOfAStoppedRunArePassedOver(t *testing.T) {
	t.Parallel()
	const bad = `{"tool_name":"book"}` + "\nnot JSON\n"
	for name, c := range map[string]struct {
		live  bool
		again []string
		want  []int
	}{
		"the same, and then anew":  {false, []string{calls(1, 32), calls(1, 2)}, []int{1, 32, 1, 2}},
		"nothing left, then anew":  {false, []string{calls(1, 30), calls(1, 30)}, []int{1, 30, 1, 30}},
		"another input in between": {false, []string{calls(50, 51), calls(1, 31)}, []int{1, 30, 50, 51, 31, 31}},
		"a start shared by chance": {false, []string{calls(1, 2) + calls(50, 50)}, []int{1, 30, 1, 2, 50, 50}},
		"a part, and then all":     {false, []string{calls(1, 20), calls(1, 31)}, []int{1, 31}},
		"bad calls among them":     {false, []string{calls(1, 3) + bad + calls(4, 20) + bad + calls(21, 31)}, []int{1, 31}},
		"the tail of a stream":     {true, []string{calls(23, 32)}, []int{1, 32}},
		"the last call, by chance": {true, []string{calls(30, 31)}, []int{1, 30, 30, 31}},
		"a file like the tail":     {false, []string{calls(29, 31)}, []int{1, 30, 29, 31}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.live = c.live
			d.signAndStop(calls(1, 30))
			for _, text := range c.again {
				d.sign(text)
			}
			d.expect(c.want...)
		})
	}
}

func TestAStreamThatStartsLikeAStoppedOneIsSignedAsItComes(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.live = true
	d.signAndStop(calls(1, 5))
	d.signAndStop(calls(1, 2))
	d.expect(1, 5, 1, 2)

	reader, writer := io.Pipe()
	done := make(chan error)
	go func() {
		_, err := d.run(t.Context(), reader)
		done <- err
	}()
	testkit.Must(io.WriteString(writer, calls(1, 1)))
	rig.Eventually(t, "the call is signed", func() bool {
		return bytes.Count(testkit.ReadFile(t, d.path), []byte("\n")) == 8
	})
	writer.Close()
	testkit.NoError(t, <-done)
	d.expect(1, 5, 1, 2, 1, 1)
}

func TestAnEditedInputIsNotGuessedAt(t *testing.T) {
	d := newDesk(t)
	d.signAndStop(calls(1, 30))
	_, err := d.run(t.Context(), strings.NewReader(calls(1, 20)+calls(22, 40)))
	testkit.ErrorContains(t, err, "calls:21: "+chainfile.ErrOtherInput.Error())
	d.expect(1, 30)
}

func TestARunIsResumedWithoutSaltsAfterAnErasureAndUnderANewKey(t *testing.T) {
	for name, change := range map[string]func(*desk){
		"unsalted": func(*desk) {},
		"erased":   func(d *desk) { testkit.NoError(t, os.Truncate(vault.Beside(d.path), 0)) },
		"new key":  func(d *desk) { d.key = testkit.Key("next") },
	} {
		d := newDesk(t)
		d.unsalted = name == "unsalted"
		d.signAndStop(calls(1, 5))
		change(d)
		if tally := d.sign(calls(1, 7)); tally.Resumed != 5 || tally.Signed != 2 {
			t.Errorf("%s: the tally is %+v", name, tally)
		}
	}
}

func TestAFileThatIsNoChainIsLeftAlone(t *testing.T) {
	for _, text := range []string{"notes", calls(1, 2) + `{"tool`, "{\n  \"a\": 1\n}", `{"kty":"OKP"}`} {
		d := newDesk(t)
		testkit.NoError(t, os.WriteFile(d.path, []byte(text), 0o600))
		_, err := d.run(t.Context(), strings.NewReader(calls(1, 1)))
		testkit.ErrorContains(t, err, "cannot continue the chain")
		if got := string(testkit.ReadFile(t, d.path)); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAChainHasOneWriter(t *testing.T) {
	d := newDesk(t)
	first := testkit.Must(chainfile.Open(d.path, testkit.Signer("ann"), chainfile.Options{}))
	defer first.Close()
	if _, err := d.run(t.Context(), strings.NewReader(calls(1, 1))); !errors.Is(err, linefile.ErrBusy) {
		t.Errorf("a second writer got %v", err)
	}
}
