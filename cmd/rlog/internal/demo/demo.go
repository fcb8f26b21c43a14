// Package demo shows rlog's main job on one machine, through rlog's own commands and servers.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/internal/words"
	"rlog/log"
	"rlog/proofs"
	"rlog/witness"
)

// Options configure the demo.
type Options struct {
	// Dir is new or empty. If it is "", a temporary directory is made.
	Dir      string
	Bookings int
	Out      io.Writer
	// Command runs rlog with the given arguments, and returns its exit code.
	Command func(ctx context.Context, out, errors io.Writer, args []string) int
}

const (
	witnesses   = 4
	minBookings = 10
	maxBookings = 5_000_000
)

// Run runs the demo, and leaves its files in the directory.
func Run(ctx context.Context, options Options) (err error) {
	if options.Bookings < minBookings || options.Bookings > maxBookings {
		return fmt.Errorf("the demo takes from %d to %s bookings", minBookings, words.Number(maxBookings))
	}
	if options.Dir == "" {
		options.Dir, err = os.MkdirTemp("", "rlog-demo-")
	} else if options.Dir, err = filepath.Abs(options.Dir); err == nil {
		err = disk.NewDir(options.Dir, disk.PrivateDir)
	}
	if err != nil {
		return err
	}
	s := &stage{Options: options, ctx: ctx, print: cmdline.Printer{Writer: options.Out}}
	s.serving, s.stopServers = context.WithCancel(ctx)
	s.print.Linef("The demo's files go in %s", s.Dir)
	address := s.startLog()
	s.logBookings(address)
	s.say("4. A customer gets the proof of one booking, and the keys to check it with.")
	s.show(0, "prove", "--log", address, "--where", "booking_id="+bookingID(s.Bookings/2), "--out",
		"@booking.proof.json", "@contoso.jsonl")
	s.quietly("trust", "--log", "@log", "--out", "@trust")
	s.quietly("trust", "--from", "@trust", "--member", "contoso", "--out", "@trust.json")
	s.audit(address)
	s.recordState(address)
	s.stop()
	s.verifyOffline()
	s.suggest()
	return s.err
}

func (s *stage) startLog() (address string) {
	s.say("1. A log and %d witnesses start on loopback.", witnesses)
	vkey := proofs.VKey(s.quietly("init", "--log", "@log", "--origin", "demo.example/receipts"))
	var policy string
	for i := 1; i <= witnesses; i++ {
		dir := s.path(fmt.Sprint("witness-", i))
		var witnessKey proofs.VKey
		url := s.serve(func() (_ server, err error) {
			if witnessKey, err = witness.Create(dir, fmt.Sprintf("w%d.example", i), witness.KeySpec{}); err != nil {
				return nil, err
			}
			if err := witness.AddLog(dir, vkey, ""); err != nil {
				return nil, err
			}
			return witness.Open(dir, witness.Options{})
		})
		policy = s.quietly("witness", "add", "--log", "@log", string(witnessKey), url)
	}
	s.enrol("contoso")
	s.enrol("fabrikam")
	s.write("auditor.token", []byte(s.quietly("member", "add", "--log", "@log", "--auditor", "auditor")+"\n"))
	address = s.serve(func() (server, error) { return log.Open(s.ctx, s.path("log"), log.Options{}) })
	if s.err == nil {
		s.print.Linef("   %s, %s", address, policy)
	}
	return address
}

// enrol makes an organisation a member, with one key.
func (s *stage) enrol(name string) {
	s.quietly("keygen", "--out", "@"+name+".key")
	s.write(name+".token", []byte(s.quietly("member", "add", "--log", "@log", name)+"\n"))
	s.quietly("key", "add", "--log", "@log", "--member", name, "@"+name+".key.pub")
}

func (s *stage) logBookings(address string) {
	s.say("2. Contoso's travel agent signs a receipt for each of %s.", words.Count(s.Bookings, "booking"))
	s.write("contoso.calls.jsonl", calls(s.Bookings))
	s.show(0, "sign", "--key", "@contoso.key", "--agent", "contoso-travel-bot", "--out", "@contoso.jsonl",
		"@contoso.calls.jsonl")
	s.say("3. Contoso logs them. Only 65-byte leaves are sent: the log never sees a booking.")
	s.show(0, "add", "--log", address, "--token-file", "@contoso.token", "@contoso.jsonl")
}

var price = regexp.MustCompile(`"price_eur": \d+`)

func (s *stage) verifyOffline() {
	s.say("8. Every server is stopped. The customer's proof verifies offline, and shows no other booking.")
	s.show(0, "verify", "--trust", "@trust.json", "@booking.proof.json")
	s.say("9. Someone lowers the price in the receipt.")
	s.do(func() error {
		proof, err := os.ReadFile(s.path("booking.proof.json"))
		if err == nil && !price.Match(proof) {
			err = errors.New("the proof holds no price to edit")
		}
		s.write("edited.proof.json", price.ReplaceAll(proof, []byte(`"price_eur": 1`)))
		return errors.Join(err, s.err)
	})
	s.show(1, "verify", "--trust", "@trust.json", "@edited.proof.json")
}

func (s *stage) suggest() {
	s.say("The audit's report is %s", s.path("audit.html"))
	s.say("To read the proof in a browser: %s %s", program(),
		words.Shell(expand(s.Dir, []string{"view", "--trust", "@trust.json", "@booking.proof.json"})))
	s.say("To see a third agency's calls, and a refund that is held: %s %s", program(),
		words.Shell(expand(s.Dir, []string{"console", "--state", "@state", "--log", "@log"})))
	s.say("Try these on the demo's files. None needs a server.")
	for _, args := range [][]string{
		{"verify", "--trust", "@trust", "--signatures-only", "@contoso.jsonl"},
		{"prove", "--log", "@log", "--where", "booking_id=" + bookingID(7), "--out", "@mine.proof.json", "@contoso.jsonl"},
		{"verify", "--trust", "@trust", "@mine.proof.json"},
		{"calls", "--key", "@northwind.key.pub", "--approver-key", "@ada.key.pub", "--last", "5", "@state"},
		{"fsck", "--log", "@log"},
	} {
		if s.err == nil {
			s.print.Linef("   %s %s", program(), words.Shell(expand(s.Dir, args)))
		}
	}
}
