package main

import (
	"fmt"
	"os"
	"strings"

	"rlog/internal/testkit/procs"
)

// A site is a served log with four witnesses, a member and an auditor, all as real processes.
// Its first failure sticks, and nothing runs after it.
type site struct {
	*bench
	name      string
	server    *procs.Server
	witnesses []*procs.Server
	token     string
	err       error
}

func (b *bench) newSite(name string) *site {
	s := &site{bench: b, name: name}
	vkey := s.must("rlog", "init", "--log", name, "--origin", name+".example")
	for i := range 4 {
		s.addWitness(fmt.Sprint(name, "-w", i), vkey)
	}
	s.token = s.must("rlog", "member", "add", "--log", name, signerName)
	auditor := s.must("rlog", "member", "add", "--log", name, "--auditor", "auditor")
	s.must("rlog", "key", "add", "--log", name, "--member", signerName, signerKey.String())
	s.must("rlog", "trust", "--log", name, "--out", name+".trust")
	for file, token := range map[string]string{"member.token": s.token, "auditor.token": auditor} {
		s.do(func() error { return os.WriteFile(b.path(file), []byte(token), 0o600) })
	}
	s.server = s.start("rlog", "--log", name)
	return s
}

// addWitness starts a witness of the log with a vkey, and adds it to the policy.
func (s *site) addWitness(dir, vkey string) {
	witnessKey := s.must("rlog-witness", "init", "--dir", dir, "--name", dir+".example")
	s.must("rlog-witness", "add-log", "--dir", dir, vkey)
	if witness := s.start("rlog-witness", "--dir", dir); witness != nil {
		s.witnesses = append(s.witnesses, witness)
		s.must("rlog", "witness", "add", "--log", s.name, witnessKey, witness.URL)
	}
}

func (s *site) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

// timed runs a command that must succeed.
func (s *site) timed(program string, args ...string) (result procs.Result) {
	s.do(func() (err error) {
		result, err = s.run(0, program, args...)
		return err
	})
	return result
}

func (s *site) must(program string, args ...string) string {
	return strings.TrimSpace(s.timed(program, args...).Stdout)
}

func (s *site) start(program string, args ...string) (server *procs.Server) {
	s.do(func() (err error) {
		server, err = procs.Start(s.command(program, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...))
		return err
	})
	return server
}

func (s *site) url() string {
	if s.server == nil {
		return ""
	}
	return s.server.URL
}

func (s *site) peakBytes() int64 {
	if s.err != nil {
		return 0
	}
	return s.server.PeakBytes()
}

// add logs a file, and returns once it is witnessed.
func (s *site) add(file string, flags ...string) procs.Result {
	return s.timed("rlog", append([]string{"add", "--log", s.url(), "--token-file", "member.token", file}, flags...)...)
}

// close stops the servers, and returns the first failure.
func (s *site) close() error {
	for _, server := range append(s.witnesses, s.server) {
		if server != nil {
			server.Kill()
		}
	}
	return s.err
}
