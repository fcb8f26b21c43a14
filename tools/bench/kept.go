package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"

	"rlog/internal/testkit"
	"rlog/internal/tiles"
	"rlog/internal/words"
)

func init() { benchmarks["kept"] = benchKept }

// benchKept compares a log that keeps its receipts with one that has only their leaves.
func benchKept(b *bench) error {
	samples, err := b.writeChains([]part{{"chain.jsonl", perFile}})
	if err != nil {
		return err
	}
	file, err := os.Stat(b.path("chain.jsonl"))
	if err != nil {
		return err
	}
	plain := b.newSite("plain")
	plain.add("chain.jsonl")
	plain.restart()
	leafDisk := plain.disk()
	if err := plain.close(); err != nil {
		return err
	}
	s := b.newSite("kept")
	added := s.add("chain.jsonl", "--keep")
	peak := s.peakBytes()
	s.restart()
	keptDisk := s.disk() - leafDisk
	proof := s.load(readers, randomRequests(samples[0], sample.proofRequest), 0)
	lookup := s.load(readers, randomRequests(samples[0], func(r sample) string {
		return rawRequest(http.MethodGet, "/v1/receipts?where=booking_id="+r.booking, s.token, nil)
	}), 0)
	found := s.must("rlog", "prove", "--log", s.url(), "--token-file", "member.token", "--where",
		"booking_id="+samples[0][1].booking, "--out", "-")
	if s.err == nil && !strings.Contains(found, samples[0][1].booking) {
		s.err = fmt.Errorf("a lookup does not find its booking: %.300s", found)
	}
	if err := s.close(); err != nil {
		return err
	}
	singleLeaf, singleKept, err := b.diskWhenFedSingly()
	if err != nil {
		return err
	}
	table("Measure", words.Number(perFile)+" kept receipts")
	row("`rlog add --keep`",
		fmt.Sprintf("%s/s, server %s", words.Number(int(perSecond(perFile, added.Took))), megabytes(peak)))
	row("Proof by leaf hash", proof.String())
	row("Lookup of one booking", lookup.String())
	row("A lookup's cost against a proof's", fmt.Sprintf("%.1f×", proof.rate/lookup.rate))
	row("A receipt as JSON", fmt.Sprint(file.Size()/perFile-1, " bytes"))
	row("Disk for a leaf; more for its kept receipt",
		fmt.Sprintf("%d bytes; %d bytes", leafDisk/perFile, keptDisk/perFile))
	row("The same, fed one receipt at a time", fmt.Sprintf("%d bytes; %d bytes", singleLeaf, singleKept))
	return nil
}

// fedSingly fills whole tiles, so that the tree's edge weighs the same before and after.
const fedSingly = 32 * tiles.Width

// diskWhenFedSingly returns by how much a log grows for each receipt that comes alone, and how much
// of that is the private store's. The head history counts as the private store.
func (b *bench) diskWhenFedSingly() (leaf, kept int64, _ error) {
	s := b.newSite("singly")
	chain := testkit.Bookings(testkit.Signer(signerName), "BK", 2*fedSingly)
	feed := func(receipts [][]byte) (all, private int64) {
		s.load(1, posts("/v1/receipts", s.token, receipts), 0)
		s.restart()
		return s.disk(), s.disk("private")
	}
	allBefore, privateBefore := feed(chain[:fedSingly])
	all, private := feed(chain[fedSingly:])
	kept = (private - privateBefore) / fedSingly
	return (all-allBefore)/fedSingly - kept, kept, s.close()
}
