package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"strings"

	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["link"] = benchLink }

var linked = flag.Int("linked", perFile, "how many entries the benchmark link reads")

const linkProofs = 2000

// A distance is one way to reach a site. Its name is also that of the files made over it.
type distance struct{ name, url, trust string }

// A linkRow is a command that runs near the log and then far from it. In its arguments, @ is the distance's name.
type linkRow struct{ work, token, args string }

// benchLink runs commands on loopback, and over a link with a round trip of 50 ms to the log and its witnesses.
func benchLink(b *bench) error {
	kept := *linked / 5
	parts := []part{
		{"leaves.jsonl", *linked - kept - linkProofs},
		{"kept.jsonl", kept},
		{"proved.jsonl", linkProofs},
		{"near.jsonl", 1},
		{"far.jsonl", 1},
	}
	if _, err := b.writeChains(parts); err != nil {
		return err
	}
	const files = "leaves.jsonl kept.jsonl proved.jsonl"
	s := b.newSite("log")
	s.add("leaves.jsonl", "proved.jsonl")
	s.add("kept.jsonl", "--keep")
	operator := s.must("rlog", "member", "add", "--log", s.name, "--operator", "operator")
	s.do(func() error { return os.WriteFile(s.path("operator.token"), []byte(operator), 0o600) })
	wire := new(link)
	defer wire.close()
	near := distance{"near", s.url(), s.name + ".trust"}
	far := s.farAway(wire, near)

	fmt.Printf("The log has %s.\n\n", words.Count(*linked, "entry"))
	table("Work", "On loopback", "Over the link", "Of the loopback rate", "Round trips in a row",
		"Processor time", "Memory")
	for _, r := range []linkRow{
		{"`audit`", "auditor", "audit --trust TRUST " + files},
		{"`monitor`", "member", "monitor --trust TRUST --member " + signerName + " --state @.monitor " + files},
		{"`export --all`", "auditor", "export --all --out @.export"},
		{"`export` of " + words.Count(kept, "kept receipt"), "member", "export --out @.kept"},
		{"`fsck` by an operator", "operator", "fsck"},
		{"`fsck` by an auditor, which only rehashes", "auditor", "fsck"},
		{"`prove` of " + words.Count(linkProofs, "receipt"), "member", "prove --out @.proof.json proved.jsonl"},
		{"`add` of one receipt", "member", "add @.jsonl"},
	} {
		onLoopback := s.runAt(near, r)
		wire.takeTrips()
		overLink := s.runAt(far, r)
		if s.err != nil {
			break
		}
		row(r.work, fmt.Sprintf("%.2f s", onLoopback.Took.Seconds()), fmt.Sprintf("%.2f s", overLink.Took.Seconds()),
			fmt.Sprintf("%.0f%%", 100*onLoopback.Took.Seconds()/overLink.Took.Seconds()),
			fmt.Sprint(wire.takeTrips()), fmt.Sprintf("%.2f s", overLink.CPU.Seconds()), megabytes(overLink.PeakBytes))
	}
	return s.close()
}

func (s *site) runAt(d distance, r linkRow) procs.Result {
	args := strings.Fields(strings.NewReplacer("@", d.name, "TRUST", d.trust).Replace(r.args))
	return s.timed(
		"rlog",
		append([]string{args[0], "--log", d.url, "--token-file", r.token + ".token"}, args[1:]...)...)
}

// farAway puts the log and its witnesses behind the link, with a copy of the trust that has their far addresses.
func (s *site) farAway(wire *link, near distance) distance {
	far := distance{name: "far", trust: "far.trust"}
	s.do(func() (err error) {
		far.url, err = wire.relay(near.url)
		return err
	})
	s.do(func() error { return os.CopyFS(s.path(far.trust), os.DirFS(s.path(near.trust))) })
	for _, witness := range s.witnesses {
		s.do(func() error { return moveWitness(s.path(far.trust+"/policy"), witness.URL, wire) })
	}
	return far
}

func moveWitness(policyFile, nearURL string, wire *link) error {
	farURL, err := wire.relay(nearURL)
	if err != nil {
		return err
	}
	policy, err := os.ReadFile(policyFile)
	if err != nil {
		return err
	}
	if !bytes.Contains(policy, []byte(nearURL)) {
		return fmt.Errorf("%s does not name the witness at %s", policyFile, nearURL)
	}
	return os.WriteFile(policyFile, bytes.Replace(policy, []byte(nearURL), []byte(farURL), 1), 0o600)
}
