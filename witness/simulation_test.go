package witness

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
	"rlog/proofs"
)

var simulationSeeds = flag.Int("simulation.seeds", 1, "how many seeds each network is simulated with")

// The simulation runs real witnesses, with their own loops, timeouts, handlers and files. Only the
// clock and the network are made up, and all chance comes from the seed.
const (
	simulatedWitnesses = 100
	simulatedLoss      = 0.2
	maxDelay           = 500 * time.Millisecond
	// One message in 50 takes so long that it times out.
	stragglers = 0.02
	// The logs are honest for the first rounds.
	honestRounds = 3
	maxRounds    = 60
)

type topology struct {
	name  string
	peers func(random *rand.Rand, witness int) []int
}

var topologies = []topology{
	{"ring", func(_ *rand.Rand, i int) []int { return []int{i + 1, i + simulatedWitnesses - 1} }},
	{"ring, plus 4 at random", func(random *rand.Rand, i int) []int {
		return append(random.Perm(simulatedWitnesses)[:4], i+1, i+simulatedWitnesses-1)
	}},
	{"all", func(random *rand.Rand, _ int) []int { return random.Perm(simulatedWitnesses) }},
}

// A plot says whom a log shows its second history, and by how much that is longer.
type plot struct {
	name    string
	victims int
	lead    uint64
}

var plots = []plot{
	{"half, equal sizes", 50, 0},
	{"half, unequal sizes", 50, 300},
	{"one witness", 1, 300},
	{"none", 0, 0},
}

// A staged log carries out a plot.
type staged struct {
	plot
	main, second *memlog.Log
	// first and all are the rounds by which one witness, and all, held evidence.
	first, all int
}

func (s *staged) honest() bool { return s.victims == 0 }

// face returns the history that a witness sees, and its host.
func (s *staged) face(witness int) (*memlog.Log, string) {
	if witness < s.victims {
		return s.second, "second." + s.main.Origin
	}
	return s.main, s.main.Origin
}

type simulation struct {
	seed      uint64
	network   network
	logs      []*staged
	witnesses []*node
	messages  atomic.Int64
}

// chance gives each message its own fate, whatever the order in which goroutines run.
func (s *simulation) chance(from string, r *http.Request) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, s.seed, from, r.Method, r.URL,
		time.Now().UnixNano()))))
}

func (s *simulation) carry(from string, r *http.Request) error {
	s.messages.Add(1)
	random := s.chance(from, r)
	delay := time.Duration(random.Int64N(int64(maxDelay)))
	if random.Float64() < stragglers {
		delay = time.Hour
	}
	select {
	case <-time.After(delay):
	case <-r.Context().Done():
		return r.Context().Err()
	}
	if random.Float64() < simulatedLoss {
		return errors.New("lost")
	}
	return nil
}

const sharedSize = 200

func newSimulation(t *testing.T, seed uint64, shape topology) *simulation {
	s := &simulation{seed: seed}
	s.network.before = s.carry
	for i, plot := range plots {
		log := &staged{plot: plot, main: memlog.New(fmt.Sprintf("log%d-%d", seed, i)).GrowTo(sharedSize)}
		log.second = log.main.Fork()
		s.network.serve(log.main.Origin, log.main)
		s.network.serve("second."+log.main.Origin, log.second)
		s.logs = append(s.logs, log)
	}
	for i := range simulatedWitnesses {
		var logs []Log
		for _, log := range s.logs {
			logs = append(logs, at(log.face(i)))
		}
		s.witnesses = append(s.witnesses, s.network.node(t, fmt.Sprint("w", i), logs...))
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for i, w := range s.witnesses {
		var peers []Peer
		for _, j := range shape.peers(random, i) {
			j %= simulatedWitnesses
			if j != i {
				peers = append(peers, s.witnesses[j].asPeer())
			}
		}
		for _, log := range s.logs { // The survey at the start is no part of the rounds that are counted.
			s.show(log, i, sharedSize)
		}
		w.listensTo(peers...)
	}
	return s
}

// show has a witness cosign size entries of the history that it sees.
func (s *simulation) show(log *staged, witness int, size uint64) {
	history, _ := log.face(witness)
	w := s.witnesses[witness]
	held := w.inForce.Load().logs[proofs.OriginHash(history.Origin)]
	held.mu.Lock()
	old := held.latest.Size
	held.mu.Unlock()
	w.add(200, history.Request(old, size))
}

// run returns the messages that each witness sent in a round for each log, before any fork.
func (s *simulation) run(t *testing.T) float64 {
	// The honest log goes on growing, and its witnesses hold different sizes all the time.
	random := rand.New(rand.NewPCG(s.seed, 1))
	advance := func(round uint64) {
		for _, log := range s.logs {
			for i := range s.witnesses {
				if round == 0 && !log.honest() {
					s.show(log, i, sharedSize)
				} else if log.honest() && (round == 0 || random.IntN(4) == 0) {
					s.show(log, i, sharedSize+40*round)
				}
			}
		}
		rounds(1)
	}
	for round := range uint64(honestRounds) {
		advance(round)
	}
	traffic := float64(s.messages.Load()) / honestRounds / simulatedWitnesses / float64(len(s.logs))
	for _, log := range s.logs {
		for i := 0; i < simulatedWitnesses && !log.honest(); i++ {
			size := uint64(sharedSize + 10)
			if i < log.victims {
				size += log.lead
			}
			s.show(log, i, size)
		}
	}
	for round := 1; slices.ContainsFunc(s.logs,
		func(log *staged) bool { return !log.honest() && log.all == 0 }); round++ {
		if round > maxRounds {
			t.Fatalf("seed %d: a fork is not known to all after %d rounds", s.seed, maxRounds)
		}
		advance(uint64(honestRounds + round))
		for _, log := range s.logs {
			s.tally(t, log, round)
		}
	}
	return traffic
}

func (s *simulation) tally(t *testing.T, log *staged, round int) {
	var held [][]byte
	for _, w := range s.witnesses {
		if evidence, err := w.Evidence(proofs.OriginHash(log.main.Origin)); err == nil {
			held = append(held, evidence)
		}
	}
	if len(held) > 0 && log.honest() {
		t.Fatalf("seed %d: evidence against an honest log: %s", s.seed, held[0])
	}
	if len(held) > 0 && log.first == 0 {
		log.first = round
	}
	if len(held) == simulatedWitnesses && log.all == 0 {
		log.all = round
		policy := testkit.Must(proofs.DefaultPolicy(log.main.VKey, nil))
		for _, evidence := range held {
			testkit.Must(policy.VerifyEvidence(evidence))
		}
	}
}

// TestSimulation prints the table of docs/gossip.md when run with -v.
func TestSimulation(t *testing.T) {
	table := []string{
		"",
		"| Peers of each witness | Second history shown to | Rounds until one holds " +
			"evidence | Until all 100 do | Messages a round |",
		"|---|---|---|---|---|",
	}
	spread := func(values []int) string {
		slices.Sort(values)
		return fmt.Sprintf("%d (%d)", values[len(values)/2], values[len(values)-1])
	}
	shapes := topologies
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		shapes = shapes[1:2] // The others run the same code, and the race detector makes them slow.
	}
	for _, shape := range shapes {
		first := map[plot][]int{}
		all := map[plot][]int{}
		traffic := 0.0
		for seed := range uint64(*simulationSeeds) {
			synctest.Test(t, func(t *testing.T) {
				s := newSimulation(t, seed, shape)
				traffic += s.run(t) / float64(*simulationSeeds)
				for _, log := range s.logs {
					first[log.plot] = append(first[log.plot], log.first)
					all[log.plot] = append(all[log.plot], log.all)
				}
			})
		}
		for _, plot := range plots {
			if plot.victims > 0 {
				table = append(table, fmt.Sprintf("| %s | %s | %s | %s | %.1f |", shape.name, plot.name,
					spread(first[plot]), spread(all[plot]), traffic))
			}
		}
	}
	t.Log(strings.Join(table, "\n"))
}
