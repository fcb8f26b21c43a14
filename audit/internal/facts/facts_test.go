package facts

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts/findings"
)

func leaf(n int) (hash proofs.Hash) {
	binary.BigEndian.PutUint64(hash[:], uint64(n))
	return hash
}

func receiptOf(n int) Receipt {
	return Receipt{
		Place:   findings.PackedPlace{File: 1, Line: uint32(n), Item: 3},
		Claimed: int64(-n), Call: uint64(n) << 32, Audit: 4, Spelling: 5, Policy: 6, Traits: Dated | Intent,
	}
}

func appendLeaves(s *Store, first, end int) *List {
	list, _ := s.List("log.example", leaf(-1))
	for n := first; n < end; n++ {
		list.Append(leaf(n), uint64(n))
	}
	return list
}

func expectEntry(t *testing.T, s *Store, n int, want Receipt) {
	t.Helper()
	refs := s.Find(leaf(n))
	if len(refs) != 1 || s.Entry(refs[0]) != (Entry{Hash: leaf(n), Index: uint64(n), Receipt: want}) {
		t.Fatalf("leaf %d has the entries %v (%v)", n, refs, s.Err())
	}
}

func TestAStoreLargerThanItsMemoryKeepsOnlyWhatWasCommitted(t *testing.T) {
	t.Parallel()
	const count = cachedPages*pageEntries + 10_000
	dir := filepath.Join(t.TempDir(), "state")
	s := testkit.Must(Open(dir))
	appendLeaves(s, 0, count).Append(leaf(7), count)
	s.Show(s.Find(leaf(5))[0], receiptOf(5))
	testkit.NoError(t, s.Commit([]byte(`"first"`)))
	_, err := Open(dir)
	testkit.ErrorContains(t, err, "another process")
	s.Close()

	// All of this reaches the disk, and none of it a commit, as after a kill.
	s = testkit.Must(Open(dir))
	list := appendLeaves(s, count, 2*count)
	for n := range 2 * count {
		ref, near := list.Near(leaf(n))
		if !near {
			t.Fatalf("leaf %d is not after the one before", n)
		}
		s.Show(ref, receiptOf(n))
	}
	expectEntry(t, s, 9, receiptOf(9))
	s.Close()

	s = testkit.Must(Open(dir))
	defer s.Close()
	if string(s.Notes) != `"first"` || s.Len() != count || len(s.Find(leaf(count))) != 0 {
		t.Fatalf("got the notes %s and %d entries", s.Notes, s.Len())
	}
	expectEntry(t, s, 5, receiptOf(5))
	for n := 7; n < count; n += 997 {
		expectEntry(t, s, n, Receipt{})
	}
	want := Summary{Count: pageEntries, Last: pageEntries - 1, Shown: 1, Dated: true, Earliest: -5, Latest: -5}
	if got := s.Lists[0].Pages()[0].Summary; got != want {
		t.Errorf("the first page's summary is %+v", got)
	}
}

func TestAnIndexGivesEachKeysValuesInOrder(t *testing.T) {
	t.Parallel()
	s := Temporary()
	defer s.Close()
	random := rand.New(rand.NewPCG(1, 2))
	index := &s.Indexes.Fields
	want := map[uint64][]uint32{}
	for value := range uint32(20_000) {
		key := s.Print([]byte{byte(random.IntN(1 + random.IntN(256))), byte(random.IntN(2) * random.IntN(9))})
		index.Add(key, value)
		want[key] = append(want[key], value)
		if random.IntN(700) == 0 {
			index.flush()
		}
	}
	want[s.Print(nil)] = nil
	for key, values := range want {
		if got := slices.Collect(index.Values(key)); !slices.Equal(got, values) {
			t.Fatalf("got %d values of a key that has %d", len(got), len(values))
		}
	}
	if len(index.Runs) < 2 || len(index.Runs) > 8 {
		t.Errorf("there are %d runs", len(index.Runs))
	}
}

func TestDamageToAnyFileIsNoticed(t *testing.T) {
	t.Parallel()
	for _, name := range []string{manifestName, pagesName, runPrefix + "1"} {
		dir := t.TempDir()
		s := testkit.Must(Open(dir))
		appendLeaves(s, 0, 20)
		testkit.NoError(t, s.Commit([]byte(`"notes"`)))
		s.Close()
		data := testkit.ReadFile(t, filepath.Join(dir, name))
		data[len(data)-6] ^= 1
		testkit.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		s, err := Open(dir)
		if err == nil {
			s.Find(leaf(3))
			err = s.Commit(nil)
			s.Close()
		}
		testkit.ErrorContains(t, err, name+": it is damaged")
	}
}

func TestADirectoryOfOtherFilesIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.NoError(t, os.WriteFile(filepath.Join(dir, "index-of-mine"), nil, 0o600))
	_, err := Open(dir)
	testkit.ErrorContains(t, err, "is not empty")
}
