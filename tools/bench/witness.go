package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/sync/errgroup"

	"rlog/internal/testkit/keyring"
	"rlog/internal/testkit/memlog"
	"rlog/internal/testkit/peers"
	"rlog/internal/testkit/procs"
	"rlog/internal/words"
	"rlog/proofs"
)

func init() { benchmarks["witness"] = benchWitness }

// Each request grows its log, so each needs a durable write.
var requestsPerLog = flag.Int("cosigned", 1000, "how many requests each log sends in the benchmark witness")

const (
	witnessedLogs  = 16
	entriesPerStep = 37
	witnessRuns    = 3
)

// A logLoad is one log's requests, made beforehand so that the load takes little of the processor.
type logLoad []string

func newWitnessLoads() ([]logLoad, []proofs.VKey) {
	loads := make([]logLoad, witnessedLogs)
	vkeys := make([]proofs.VKey, witnessedLogs)
	for i := range loads {
		log := memlog.New(fmt.Sprintf("log%d.example", i))
		vkeys[i] = log.VKey
		for step := range uint64(*requestsPerLog) {
			loads[i] = append(loads[i], log.Request(step*entriesPerStep, (step+1)*entriesPerStep))
		}
	}
	return loads, vkeys
}

func benchWitness(b *bench) error {
	for _, program := range []string{"litewitness", "witnessctl"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w; install it as .ci/install.d/witness-peers.sh does", err)
		}
	}
	loads, vkeys := newWitnessLoads()
	contenders := []contender{
		{"litewitness", func(dir string) (*peers.Witness, error) { return peers.Litewitness(dir, vkeys...) }},
		{"`rlog-witness`, Ed25519", func(dir string) (*peers.Witness, error) { return b.startWitness(dir, vkeys) }},
		{
			"`rlog-witness`, Ed25519 in an ssh-agent",
			func(dir string) (*peers.Witness, error) { return b.startAgentWitness(dir, vkeys) },
		},
		{
			"`rlog-witness`, ML-DSA-44",
			func(dir string) (*peers.Witness, error) { return b.startWitness(dir, vkeys, "--key-type", "ml-dsa-44") },
		},
	}
	// They take turns, so that a slow spell of the machine hits them all.
	times := make([][]time.Duration, len(contenders))
	for range witnessRuns {
		for i, c := range contenders {
			took, err := c.measure(b, loads)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			times[i] = append(times[i], took)
		}
	}
	total := witnessedLogs * *requestsPerLog
	table("Witness", "Logs", "Cosignatures", "Time", "Cosignatures/s", "Against litewitness")
	for i, c := range contenders {
		row(c.name, fmt.Sprint(witnessedLogs), words.Number(total), fmt.Sprintf("%.2f s", middle(times[i]).Seconds()),
			words.Number(int(perSecond(total, middle(times[i])))), fmt.Sprintf("%.1f×",
				middle(times[0]).Seconds()/middle(times[i]).Seconds()))
	}
	return nil
}

type contender struct {
	name  string
	start func(dir string) (*peers.Witness, error)
}

func (c contender) measure(b *bench, loads []logLoad) (time.Duration, error) {
	dir, err := os.MkdirTemp(b.dir, "witness")
	if err != nil {
		return 0, err
	}
	witness, err := c.start(dir)
	if err != nil {
		return 0, err
	}
	defer witness.Stop()
	return loadWitness(witness, loads)
}

func (b *bench) startWitness(dir string, logs []proofs.VKey, initFlags ...string) (*peers.Witness, error) {
	made, err := b.run(0, "rlog-witness",
		append([]string{"init", "--dir", dir, "--name", "witness.example"}, initFlags...)...)
	for i := 0; i < len(logs) && err == nil; i++ {
		_, err = b.run(0, "rlog-witness", "add-log", "--dir", dir, string(logs[i]))
	}
	if err != nil {
		return nil, err
	}
	server, err := procs.Start(b.command("rlog-witness", "serve", "--dir", dir, "--listen", "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	return &peers.Witness{VKey: proofs.VKey(strings.TrimSpace(made.Stdout)), URL: server.URL, Stop: server.Kill}, nil
}

// startAgentWitness signs as litewitness must.
func (b *bench) startAgentWitness(dir string, logs []proofs.VKey) (*peers.Witness, error) {
	agent := keyring.Start()
	witness, err := b.startWitness(dir, logs, "--ssh-agent", agent.Socket, "--ssh-key", agent.Fingerprint)
	if err != nil {
		return nil, errors.Join(err, agent.Close())
	}
	return witness.Owning(agent), nil
}

// loadWitness sends each log's requests one after another, and all logs' at once. Once the clock has
// stopped, it verifies every cosignature.
func loadWitness(witness *peers.Witness, loads []logLoad) (time.Duration, error) {
	answers := make([][][]byte, len(loads))
	var senders errgroup.Group
	started := time.Now()
	for i, load := range loads {
		senders.Go(func() (err error) {
			answers[i], err = load.send(strings.TrimPrefix(witness.URL, "http://"))
			return err
		})
	}
	if err := senders.Wait(); err != nil {
		return 0, err
	}
	took := time.Since(started)
	verifier, err := witness.VKey.WitnessVerifier()
	for i, load := range loads {
		for j := 0; j < len(load) && err == nil; j++ {
			_, signed, _ := strings.Cut(load[j], "\n\n")
			_, err = note.Open(append([]byte(signed), answers[i][j]...), note.VerifierList(verifier))
		}
	}
	return took, err
}

// send uses one connection. An http.Client would take a fifth of the processor from the witness.
func (load logLoad) send(address string) (answers [][]byte, _ error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	reader := bufio.NewReader(conn)
	for _, request := range load {
		var answer bytes.Buffer
		err := exchangeRaw(conn, reader, rawRequest(http.MethodPost, "/add-checkpoint", "", []byte(request)), &answer)
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer.Bytes())
	}
	return answers, nil
}
