package witness

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/testkit/keyring"
	"rlog/internal/testkit/memlog"
	"rlog/proofs"
)

func TestRefusals(t *testing.T) {
	w, log := lone(t)
	w.get(404, checkpointPath)
	w.add(422, memlog.Request(0, nil, log.Sign(proofs.Tree{}, "").Note))
	w.add(422, memlog.Request(0, log.Proof(3, 5), log.Checkpoint(5).Note))
	w.add(200, log.Request(0, 0))
	w.add(200, log.Request(0, 5))

	impostor := memlog.New("impostor.example")
	impostor.Origin = origin
	honest := log.Request(5, 9)
	next := log.Checkpoint(9)
	otherSignature := strings.TrimPrefix(log.Checkpoint(8).Note, log.Checkpoint(8).Text())
	for name, c := range map[string]struct {
		status int
		body   string
	}{
		"unknown origin":        {404, memlog.New("other.example").Request(0, 5)},
		"no trusted signature":  {403, impostor.Request(5, 9)},
		"bad trusted signature": {403, memlog.Request(5, log.Proof(5, 9), next.Text()+otherSignature)},
		"old above the new":     {400, log.Request(10, 9)},
		"old too small":         {409, log.Request(0, 9)},
		"old too large":         {409, log.Request(6, 9)},
		"a step back":           {409, log.Request(3, 4)},
		"wrong proof":           {422, memlog.Request(5, log.Proof(6, 9), next.Note)},
		"no proof":              {422, memlog.Request(5, nil, next.Note)},
		"proof for one size":    {422, memlog.Request(5, log.Proof(3, 5), log.Checkpoint(5).Note)},
		"63 hashes":             {422, memlog.Request(5, make([]proofs.Hash, 63), next.Note)},
		"64 hashes":             {400, memlog.Request(5, make([]proofs.Hash, 64), next.Note)},
		"empty":                 {400, ""},
		"no checkpoint":         {400, "old 5\n\n"},
		"leading zero":          {400, strings.Replace(honest, "old 5", "old 05", 1)},
		"negative":              {400, strings.Replace(honest, "old 5", "old -5", 1)},
		"CR after a hash":       {400, strings.Replace(honest, "=\n", "=\r\n", 1)},
		"short hash":            {400, strings.Replace(honest, "old 5\n", "old 5\nAAAA\n", 1)},
		"cut short":             {400, honest[:len(honest)-1]},
		"size beyond belief":    {400, memlog.Request(5, nil, log.Sign(proofs.Tree{Size: 1 << 63}, "").Note)},
		"long extension":        {400, memlog.Request(5, log.Proof(5, 9), log.Sign(next.Tree, strings.Repeat("x", 17<<10)+"\n").Note)},
		"too large":             {413, honest + strings.Repeat("x", maxRequest)},
	} {
		answer := w.call("POST", "/add-checkpoint", c.body)
		if answer.Code != c.status {
			t.Errorf("%s: got %d, want %d: %s", name, answer.Code, c.status, answer.Body)
		}
		got := answer.Header().Get("Content-Type") + " " + answer.Body.String()
		if c.status == 409 && got != "text/x.tlog.size 5\n" {
			t.Errorf("%s: got %q", name, got)
		}
	}
	w.expectAlarms()
	w.add(200, honest)
	w.get(405, "/add-checkpoint")
	w.get(404, "/"+proofs.OriginHash("other.example").String()+"/checkpoint")
	w.get(404, "/evidence/checkpoint")
}

func TestEachKindOfKeyCosigns(t *testing.T) {
	agent := keyring.Start()
	defer agent.Close()
	for name, key := range map[string]KeySpec{"ed25519": {}, "ml-dsa": {Type: MLDSA44}, "agent": {SSHAgent: agent.Socket, SSHKey: agent.Fingerprint}} {
		t.Run(name, func(t *testing.T) {
			log := memlog.New(origin)
			w := new(network).nodeWithKey(t, "w.example", key, Log{VKey: log.VKey})
			policy := testkit.Must(proofs.DefaultPolicy(log.VKey, []proofs.Witness{{VKey: w.VKey()}}))
			checkpoint := log.Sign(log.Tree(7), "an extension\n")
			line := w.add(200, memlog.Request(0, nil, checkpoint.Note+"— stranger AAAAAAAA\n"))
			if shown := w.get(200, checkpointPath); strings.Count(line, "\n") != 1 || shown != checkpoint.Note+line {
				t.Fatalf("it answered %q, and shows %q", line, shown)
			}
			for _, signed := range []string{checkpoint.Note + line, w.restart().get(200, checkpointPath)} {
				if head, err := policy.OpenHead([]byte(signed)); err != nil || head.Tree != checkpoint.Tree {
					t.Fatalf("%v in %s", err, signed)
				}
			}
			if key.Type != MLDSA44 {
				independent := testkit.Must(torchwood.NewCosignatureVerifier(string(w.VKey())))
				testkit.Must(note.Open([]byte(checkpoint.Note+line), note.VerifierList(independent)))
			}
			_, err := os.Stat(filepath.Join(w.dir, keyFile))
			if errors.Is(err, fs.ErrNotExist) != (key.SSHAgent != "") {
				t.Fatalf("the key file: %v", err)
			}
		})
	}
}

func TestAgentWithoutTheKey(t *testing.T) {
	agent := keyring.Start()
	log := memlog.New(origin)
	defer agent.Close()
	_, err := Create(t.TempDir(), "w.example", KeySpec{SSHAgent: agent.Socket})
	testkit.ErrorContains(t, err, "it holds "+agent.Fingerprint)

	w := new(network).
		nodeWithKey(t, "w.example", KeySpec{SSHAgent: agent.Socket, SSHKey: agent.Fingerprint}, Log{VKey: log.VKey})
	testkit.NoError(t, agent.Lock([]byte("x")))
	w.add(500, log.Request(0, 5))
	testkit.NoError(t, agent.Unlock([]byte("x")))
	w.add(409, log.Request(0, 5)) // It stored before it signed.
	w.add(200, log.Request(5, 5))

	w.halt()
	testkit.NoError(t, agent.RemoveAll())
	_, err = Open(w.dir, Options{})
	testkit.ErrorContains(t, err, "does not hold the key")
}

func TestOfRacingRequestsOneWins(t *testing.T) {
	for range 10 {
		w, log := lone(t)
		w.add(200, log.Request(0, 4))
		var requests []string
		for branch, i := log, uint64(0); i < 8; i++ {
			branch = branch.Fork()
			requests = append(requests, branch.Fork().Request(4, 10+i))
		}
		statuses := make([]int, len(requests))
		start := make(chan struct{})
		var racers sync.WaitGroup
		for i, request := range requests {
			racers.Go(func() {
				<-start
				statuses[i] = w.call("POST", "/add-checkpoint", request).Code
			})
		}
		close(start)
		racers.Wait()
		if text := fmt.Sprint(statuses); strings.Count(text, "200") != 1 || strings.Count(text, "409") != 7 {
			t.Fatal(text)
		}
		held := w.restart().add(409, log.Request(0, 4))
		winner := 10 + slices.Index(statuses, 200)
		if held != fmt.Sprintln(winner) {
			t.Fatalf("it holds %s, but %d won", held, winner)
		}
	}
}

func TestManyLogsShareFlushesWhileMoreAreAdded(t *testing.T) {
	w, _ := lone(t)
	const steps = 20
	var logs []*memlog.Log
	var senders sync.WaitGroup
	for i := range 16 {
		log := memlog.New(fmt.Sprint("log", i))
		testkit.NoError(t, AddLog(w.dir, log.VKey, ""))
		logs = append(logs, log)
		senders.Go(func() {
			for size := range uint64(steps) {
				if answer := w.call("POST", "/add-checkpoint", log.Request(size, size+1)); answer.Code != 200 {
					t.Error(answer.Body)
				}
			}
		})
	}
	senders.Wait()
	w.restart()
	for _, log := range logs {
		w.add(200, log.Request(steps, steps+1))
	}
}

func TestOlderConfigurationForgetsNoState(t *testing.T) {
	w, _ := lone(t)
	path := filepath.Join(w.dir, configFile)
	log := memlog.New("other.example")
	older := testkit.ReadFile(t, path)
	testkit.NoError(t, AddLog(w.dir, log.VKey, ""))
	w.add(200, log.Request(0, 5))
	testkit.NoError(t, os.WriteFile(path, older, 0o600))
	w.restart().add(404, log.Request(0, 9))
	testkit.NoError(t, AddLog(w.dir, log.VKey, ""))
	w.add(409, log.Request(0, 9))
}

func TestStateSurvivesInEitherSize(t *testing.T) {
	w, log := lone(t)
	for size, extension := range []string{"", "", strings.Repeat("x", 600) + "\n", "", ""} {
		size := uint64(size)
		checkpoint := log.Sign(log.Tree(size+1), extension)
		w.add(200, memlog.Request(size, log.Proof(size, size+1), checkpoint.Note))
		contains(t, w.restart().get(200, checkpointPath), checkpoint.Note)
	}
	testkit.NoError(t, AddLog(w.dir, log.VKey, "http://elsewhere.example"))
	contains(t, w.restart().add(409, log.Request(0, 9)), "5")
}

func TestDamagedStateStopsTheWitness(t *testing.T) {
	w, log := lone(t)
	w.add(200, log.Request(0, 5))
	w.halt()
	path := w.table.path
	good := string(testkit.ReadFile(t, path))
	for _, damaged := range []string{
		"", good[:100], strings.Repeat("\x00", sector), good + good,
		string(testkit.Must(state{Format: stateFormat, Log: newStateID(origin)}.encode())),
		string(testkit.Must(state{Format: stateFormat, Log: newStateID(origin), Spilled: true}.encode())),
		strings.Replace(good, `\n5\n`, `\n4\n`, 1), strings.Replace(good, "/v1", "/v2", 1), strings.Replace(good,
			"checkpoint", "checkpoinu", 1),
	} {
		testkit.NoError(t, os.WriteFile(path, []byte(damaged), 0o600))
		_, err := Open(w.dir, Options{})
		testkit.ErrorContains(t, err, "missing or damaged")
	}
	testkit.NoError(t, os.Truncate(path, 0))
	testkit.NoError(t, AddLog(w.dir, log.VKey, "")) // This must not be a way to start from empty.
	_, err := Open(w.dir, Options{})
	testkit.ErrorContains(t, err, "missing or damaged")
	testkit.NoError(t, os.Remove(path))
	testkit.ErrorContains(t, AddLog(w.dir, log.VKey, ""), "missing or damaged")
	_, err = Open(w.dir, Options{})
	testkit.ErrorContains(t, err, "missing or damaged")

	testkit.NoError(t, os.WriteFile(path, []byte(good), 0o600))
	w.open(w.dir)
	contains(t, w.add(409, log.Request(0, 9)), "5")
}

func TestFailedWriteSignsNothingAndStops(t *testing.T) {
	w, log := lone(t)
	w.add(200, log.Request(0, 5))
	testkit.NoError(t, os.Remove(w.table.path))
	w.add(500, log.Request(5, 9))
	w.add(500, log.Request(9, 9))
	w.get(500, checkpointPath)
	testkit.ErrorContains(t, w.Serve(t.Context(), testkit.Must(net.Listen("tcp", "127.0.0.1:0"))),
		`cannot store the state of "log.example"`)
}

func TestDirectoryRules(t *testing.T) {
	w, log := lone(t)
	_, err := Open(w.dir, Options{})
	testkit.ErrorContains(t, err, "another process")
	_, err = Open(t.TempDir(), Options{})
	testkit.ErrorContains(t, err, "holds no witness")
	_, err = Create(w.dir, "w.example", KeySpec{})
	testkit.ErrorContains(t, err, "not empty")
	_, err = Create(t.TempDir(), "w.example", KeySpec{Type: "rsa"})
	testkit.ErrorContains(t, err, "not a key type")

	testkit.ErrorContains(t, AddLog(w.dir, w.VKey(), ""), "a witness's vkey")
	testkit.ErrorContains(t, AddLog(w.dir, log.VKey, "ftp://log.example"), "not an http")
	_, otherKey, _ := note.GenerateKey(strings.NewReader(strings.Repeat("k", 32)), origin)
	testkit.ErrorContains(t, AddLog(w.dir, proofs.VKey(otherKey), ""), "under another key")
	testkit.ErrorContains(t, AddPeers(w.dir, w.asPeer()), "own vkey")
	testkit.ErrorContains(t, AddPeers(w.dir, Peer{log.VKey, "http://log.example"}), "not a cosignature key")
	testkit.ErrorContains(t, RemovePeer(w.dir, "nobody"), "0 of the witness's peers")
}

func TestRunningWitnessTakesMoreLogs(t *testing.T) {
	w, first := lone(t)
	w.add(200, first.Request(0, 5))
	second := memlog.New("sum.example")
	second.Origin = "a database tree"
	w.add(404, second.Request(0, 3))
	_, _, err := AddLogs(w.dir, Log{VKey: second.VKey, Origin: second.Origin})
	testkit.NoError(t, err)
	w.add(200, second.Request(0, 3))
	w.restart().add(200, second.Request(3, 4))
	w.add(200, first.Request(5, 6))
}

func TestShownTwoRootsItStopsForGood(t *testing.T) {
	w, log := lone(t)
	other := memlog.New("other.example")
	testkit.NoError(t, AddLog(w.dir, other.VKey, ""))
	fork := log.GrowTo(3).Fork()
	w.add(200, log.Request(0, 5))
	w.add(422, fork.Request(5, 5))
	for range 2 {
		w.expectFork(log, 5, 5)
		contains(t, w.add(403, log.Request(5, 6)), "two histories")
		w.add(403, log.Request(5, 5))
		w.restart()
	}
	if shown := w.get(200, checkpointPath); shown != log.Checkpoint(5).Note {
		t.Fatalf("it signed anew for a forked log: %s", shown)
	}
	w.add(http.StatusOK, other.Request(0, 1))
}
