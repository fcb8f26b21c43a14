package storage_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/services"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/storage"
	"rlog/storage/internal/cluster"
	"rlog/storage/internal/local"
)

func TestMain(m *testing.M) {
	defer services.StopShared()
	m.Run()
}

// A place holds one log's storage, in either back end.
type place struct {
	identity storage.Identity
	signer   note.Signer
	open     func(context.Context) (storage.Backend, error)
	dir      string            // of an embedded log
	settings *storage.Settings // of a cluster
}

var quiet = slog.New(slog.DiscardHandler)

func newIdentity(t *testing.T) place {
	secret, vkey, err := note.GenerateKey(rand.Reader, "log.example")
	testkit.NoError(t, err)
	return place{
		identity: storage.Identity{Log: proofs.VKey(vkey), OwnKey: proofs.Hash{9}},
		signer:   testkit.Must(note.NewSigner(secret)),
	}
}

func newEmbedded(t *testing.T) place {
	p := newIdentity(t)
	p.dir = t.TempDir()
	p.open = func(ctx context.Context) (storage.Backend, error) { return local.Open(ctx, p.dir, p.signer, quiet) }
	backend := testkit.Must(local.Create(t.Context(), p.dir, p.signer, quiet))
	testkit.NoError(t, errors.Join(storage.Initialise(backend, p.identity), backend.Close()))
	return p
}

func newCluster(t *testing.T) place {
	p := newIdentity(t)
	p.settings = services.Settings(t)
	p.open = func(ctx context.Context) (storage.Backend, error) {
		return cluster.Open(ctx, p.settings, p.identity.Log, p.signer, quiet)
	}
	backend := testkit.Must(cluster.Claim(t.Context(), p.settings, p.identity.Log, quiet))
	testkit.NoError(t, errors.Join(
		backend.ImportTree(t.Context(), backend, testkit.Must(proofs.SignCheckpoint(proofs.EmptyTree(), p.signer)),
			func(uint64) {}),
		storage.Initialise(backend, p.identity), backend.Launch(t.Context()), backend.Close()))
	return p
}

// onBoth holds both back ends to the same contract.
func onBoth(t *testing.T, test func(*testing.T, place)) {
	t.Parallel()
	for name, newPlace := range map[string]func(*testing.T) place{"embedded": newEmbedded, "cluster": newCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newPlace(t))
		})
	}
}

// use opens the store, and arms the fault once it has recovered.
func (p place) use(t *testing.T, fault faults.Fault, use func(*storage.Store)) {
	t.Helper()
	var injector faults.Injector
	store := testkit.Must(storage.Open(t.Context(), injector.Wrap(testkit.Must(p.open(t.Context()))), p.identity))
	defer func() { testkit.NoError(t, store.Close()) }()
	testkit.NoError(t, store.Recover(t.Context()))
	injector.Arm(fault)
	use(store)
}

// sign signs and stores the whole tree.
func (p place) sign(t *testing.T, store *storage.Store) proofs.Checkpoint {
	t.Helper()
	rig.Eventually(t,
		"the tiles are written", func() bool { return store.AwaitTiles(t.Context(), store.Size()) == nil })
	signed := testkit.Must(proofs.SignCheckpoint(testkit.Must(tiles.NewProver(store).Tree(t.Context(), store.Tiled())),
		p.signer))
	testkit.NoError(t, store.WriteCheckpoint(t.Context(), signed))
	return signed
}

func entries(first, count int) (all []storage.Entry) {
	for i := first; i < first+count; i++ {
		text := fmt.Append(nil, "receipt ", i)
		all = append(all, storage.Entry{
			Leaf: proofs.MakeLeaf(proofs.Hash{1}, proofs.HashEntry(text)),
			Kept: &storage.Kept{
				Member: "acme",
				JSON:   text,
				Fields: []storage.FieldKey{storage.NewFieldKey("acme", "id", string(text))},
			},
		})
	}
	return all
}

// checkWhole checks that the tree holds just these entries, each indexed, kept and found.
func checkWhole(t *testing.T, store *storage.Store, want []storage.Entry) {
	t.Helper()
	if store.Size() != uint64(len(want)) {
		t.Fatalf("the tree has %d entries, want %d", store.Size(), len(want))
	}
	for _, entry := range want {
		index, found, err := store.Position(entry.Leaf.Hash())
		testkit.NoError(t, err)
		matches := 0
		for kept, err := range store.Lookup("acme", entry.Kept.Fields[0], 0) {
			testkit.NoError(t, err)
			if kept.Index == index && string(kept.JSON) == string(entry.Kept.JSON) {
				matches++
			}
		}
		if !found || matches != 1 {
			t.Fatalf("%.40s: indexed %v, found %d times", entry.Kept.JSON, found, matches)
		}
	}
}

func TestEachWriteOfAnAppendFailsEachWay(t *testing.T) {
	t.Parallel()
	for _, kind := range []faults.Kind{faults.Journal, faults.Tree, faults.Index, faults.Kept} {
		for _, way := range faults.Ways {
			fault := faults.Fault{Write: faults.Write{Kind: kind, Nth: 2}, Way: way}
			t.Run(fault.String(), func(t *testing.T) {
				onBoth(t, func(t *testing.T, p place) {
					all := entries(0, 300)
					p.use(t, fault, func(store *storage.Store) {
						testkit.Must(store.Append(t.Context(), all[:10]))
						for range 2 { // A store that has failed takes nothing more.
							if _, err := store.Append(t.Context(), all[10:]); !errors.Is(err, storage.ErrWriteFailed) {
								t.Errorf("got %v from a failed write", err)
							}
						}
					})
					p.use(t, faults.Fault{}, func(store *storage.Store) {
						checkWhole(t, store, all[:max(10, store.Size())])
						for i, placed := range testkit.Must(store.Append(t.Context(), all)) {
							if placed.Index != uint64(i) {
								t.Fatalf("entry %d is at %d", i, placed.Index)
							}
						}
						checkWhole(t, store, all)
					})
				})
			})
		}
	}
}

// withStore is onBoth for a test that needs only an open store.
func withStore(t *testing.T, test func(*testing.T, *storage.Store)) {
	onBoth(t, func(t *testing.T, p place) { p.use(t, faults.Fault{}, func(store *storage.Store) { test(t, store) }) })
}

func TestRacingRepeatsGetOneIndex(t *testing.T) {
	withStore(t, func(t *testing.T, store *storage.Store) { raceRepeats(t, store) })
}

// raceRepeats sends overlapping batches at once, to each of the stores in turn.
func raceRepeats(t *testing.T, stores ...*storage.Store) {
	store := stores[0]
	var racers sync.WaitGroup
	results := make([][]storage.Placed, 16)
	for n := range results {
		racers.Go(func() {
			results[n] = testkit.Must(stores[n%len(stores)].Append(t.Context(),
				slices.Concat(entries(n*10, 50), entries(n*10, 1))))
		})
	}
	racers.Wait()
	testkit.NoError(t, store.Update(t.Context(), func(*storage.WriteTx) error { return nil }))
	checkWhole(t, store, entries(0, 200))
	fresh := 0
	for n, placed := range results {
		for i, entry := range slices.Concat(entries(n*10, 50), entries(n*10, 1)) {
			if index, _, _ := store.Position(entry.Leaf.Hash()); placed[i].Index != index {
				t.Fatalf("told %d, but it is at %d", placed[i].Index, index)
			} else if !placed[i].Repeated {
				fresh++
			}
		}
	}
	if fresh != 200 {
		t.Errorf("%d were reported as new, want 200", fresh)
	}
}

func TestALostIndexIsRebuilt(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		p.use(t, faults.Fault{},
			func(store *storage.Store) { testkit.Must(store.Append(t.Context(), entries(0, 600))) })
		if p.settings != nil {
			testkit.NoError(t, services.Exec(p.settings, "TRUNCATE rlog_index"))
		} else {
			testkit.NoError(t, os.RemoveAll(filepath.Join(p.dir, local.IndexDir)))
		}
		p.use(t, faults.Fault{}, func(store *storage.Store) { checkWhole(t, store, entries(0, 600)) })
	})
}

func TestHeadHistory(t *testing.T) {
	withStore(t, func(t *testing.T, store *storage.Store) {
		add := func(size uint64, second int64, pastUntil uint64) {
			testkit.NoError(t,
				store.AddHead(
					t.Context(),
					proofs.Head{
						Checkpoint: proofs.Checkpoint{Tree: proofs.Tree{Size: size}},
						ExistedBy:  time.Unix(second, 0),
					},
					pastUntil,
				))
		}
		add(1, 100, 0)
		add(2, 100, 0) // Replaces the first, in the same second.
		for second := range int64(5) {
			add(5, 101+60*second, 0) // Stands still.
		}
		add(6, 341, 0) // The last of those shows until when the log stood still.
		add(7, 341, 6) // The policy has changed, so the one before stays.
		var history []string
		for head, err := range store.Heads(0) {
			testkit.NoError(t, err)
			history = append(history, fmt.Sprint(head.Size, "@", head.ExistedBy.Unix()))
		}
		if got := strings.Join(history, " "); got != "2@100 5@101 5@281 5@341 6@341 7@341" {
			t.Errorf("got the history %s", got)
		}
		if head := testkit.Must(store.HeadCovering(2)); head.Size != 5 || head.ExistedBy.Unix() != 101 {
			t.Errorf("entry 2 is covered by %v", head)
		}
		if head := testkit.Must(store.HeadCovering(7)); head != nil {
			t.Errorf("entry 7 is covered by %v", head)
		}
	})
}

func TestTilesCheckpointsAndRecordsOutliveTheProcess(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		var signed proofs.Checkpoint
		all := entries(0, 700)
		record := storage.Entry{Leaf: proofs.MakeLeaf(p.identity.OwnKey, proofs.Hash{})}
		p.use(t, faults.Fault{}, func(store *storage.Store) {
			testkit.Must(store.Append(t.Context(), all))
			testkit.NoError(t, store.Update(t.Context(), func(tx *storage.WriteTx) error {
				erased := storage.Erasure{Member: "acme", Index: 3, Fields: all[3].Kept.Fields}
				testkit.NoError(t,
					tx.AddRecord(storage.Change{Receipt: []byte("record"), Erase: []storage.Erasure{erased}}))
				_, err := tx.Append(t.Context(), []storage.Entry{record})
				return err
			}))
			signed = p.sign(t, store)
		})
		p.use(t, faults.Fault{}, func(store *storage.Store) {
			got := testkit.Must(store.ReadCheckpoint(t.Context()))
			if string(got) != signed.Note || signed.Size != 701 {
				t.Errorf("the checkpoint is %s", got)
			}
			var read []proofs.Leaf
			for block, err := range testkit.Must(tiles.NewReader(t.Context(), store, signed.Tree)).
				Blocks(t.Context(), 0) {
				testkit.NoError(t, err)
				for _, entry := range block.Entries {
					read = append(read, testkit.Must(proofs.ParseLeaf(entry)))
				}
			}
			for _, entry := range append(all, record) {
				if index, _, err := store.Position(entry.Leaf.Hash()); err != nil || read[index] != entry.Leaf {
					t.Fatalf("entry %d is another: %v", index, err)
				}
			}
			if _, err := store.ReadTile(t.Context(), 0, 3, 1); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v for a tile beyond the tree", err)
			}
			records := testkit.Must(store.Records(0))
			own := testkit.Must(store.OwnLeaves(0))
			if fmt.Sprintf("%s", records) != "[record]" || own[record.Leaf.Hash()] != 700 {
				t.Errorf("the records are %s, at %v", records, own)
			}
			if testkit.Must(store.KeptAt("acme", 3)) != nil || testkit.Must(store.IsIndexed(all[3].Kept.Fields[0],
				3)) || testkit.Must(store.KeptAt("acme", 4)) == nil {
				t.Error("not just the one receipt is erased")
			}
		})
	})
}

func TestNoHeadIsFiledBehindAPolicyThatMayHaveBeenSaved(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		p.use(t, faults.Fault{Write: faults.Write{Kind: faults.Record, Nth: 1}, Way: faults.Saved},
			func(store *storage.Store) {
				changing := store.Update(t.Context(), func(tx *storage.WriteTx) error {
					return tx.AddRecord(storage.Change{Receipt: []byte("policy"), SetsPolicy: true})
				})
				filing := store.AddHead(t.Context(), proofs.Head{}, 0)
				if changing == nil || filing == nil || testkit.Must(store.NewestHead()) != nil {
					t.Errorf("got %v and %v", changing, filing)
				}
			})
	})
}

// reversing appends each batch backwards, as Tessera is free to.
type reversing struct{ storage.Backend }

func (r reversing) Append(ctx context.Context, leaves []proofs.Leaf) ([]uint64, error) {
	leaves = slices.Clone(leaves)
	slices.Reverse(leaves)
	indexes, err := r.Backend.Append(ctx, leaves)
	slices.Reverse(indexes)
	return indexes, err
}

func TestLargeGroupsThatFailRepeatOrLandOutOfOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		all := entries(0, 12_000)
		open := p.open
		for _, way := range []faults.Way{faults.Lost, faults.Saved} {
			p.use(t, faults.Fault{Write: faults.Write{Kind: faults.Tree, Nth: 1}, Way: way},
				func(store *storage.Store) {
					if _, err := store.Append(t.Context(), all[:1100]); !errors.Is(err, faults.ErrInjected) {
						t.Fatalf("got %v", err)
					}
				})
		}
		p.open = func(ctx context.Context) (storage.Backend, error) { return reversing{testkit.Must(open(ctx))}, nil }
		p.use(t, faults.Fault{}, func(store *storage.Store) {
			// The repeats come first, and then only after a whole step of new leaves.
			for _, batch := range [][]storage.Entry{slices.Concat(all[:1], all[1100:2200]), slices.Concat(all[2200:7000], all[:1]), all[7000:]} {
				for i, placed := range testkit.Must(store.Append(t.Context(), batch)) {
					if placed.Repeated != (batch[i].Leaf == all[0].Leaf) {
						t.Fatalf("got %v", placed)
					}
				}
			}
			if kept := testkit.Must(store.KeptAt("acme", 11_999)); store.Size() != 12_000 || kept == nil {
				t.Fatalf("there are %d entries, and the last is kept as %q", store.Size(), kept)
			}
			for block, err := range testkit.Must(tiles.NewReader(t.Context(), store, p.sign(t, store).Tree)).
				Blocks(t.Context(), 0) {
				testkit.NoError(t, err)
				positions := testkit.Must(store.Positions(block.Hashes))
				for i, hash := range block.Hashes {
					if index := block.First + uint64(i); positions[hash] != index {
						t.Fatalf("entry %d is indexed at %d", index, positions[hash])
					}
				}
			}
		})
	})
}

// More than MySQL takes in one statement, in bytes that SQL must escape.
func TestAGroupOfLargeReceiptsSurvivesACrash(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		all := entries(0, 36)
		for i, entry := range all {
			entry.Kept.JSON = bytes.Repeat([]byte{'\'', '"', '\\', 0}, 1<<18-i)
		}
		p.use(t, faults.Fault{Write: faults.Write{Kind: faults.Kept, Nth: 1}, Way: faults.Lost},
			func(store *storage.Store) {
				if _, err := store.Append(t.Context(), all); !errors.Is(err, faults.ErrInjected) {
					t.Fatalf("got %v", err)
				}
			})
		p.use(t, faults.Fault{}, func(store *storage.Store) { checkWhole(t, store, all) })
	})
}

func TestATableIsAnOrderedMap(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		backend := testkit.Must(p.open(t.Context()))
		defer backend.Close()
		table := backend.Index()
		model := map[string]string{}
		random := mathrand.New(mathrand.NewPCG(1, 2))
		// Keys that SQL could take for one another, by case, padding or quoting.
		text := func(least int) []byte {
			picked := make([]byte, least+random.IntN(5))
			for i := range picked {
				picked[i] = "\x00 'Aa\\\xfe"[random.IntN(7)]
			}
			return picked
		}
		change := func() {
			testkit.NoError(t, table.Write(storage.Synced, func(b storage.Batch) {
				for range 300 {
					key := text(1)
					value := text(0)
					if random.IntN(4) == 0 {
						b.Delete(key)
						delete(model, string(key))
					} else {
						b.Set(key, value)
						model[string(key)] = string(value)
					}
				}
			}))
		}
		for round := range 8 {
			change()
			var keys [][]byte
			for range 5000 {
				keys = append(keys, text(1))
			}
			slices.SortFunc(keys, bytes.Compare)
			found := map[int]string{}
			testkit.NoError(t, table.GetMany(keys, func(i int, value []byte) { found[i] = string(value) }))
			for i, key := range keys {
				want, present := model[string(key)]
				if got, ok := found[i]; got != want || ok != present {
					t.Fatalf("GetMany gives %q for %q, want %q", got, key, want)
				} else if i%100 > 0 {
					continue
				} else if got := testkit.Must(table.Get(key)); string(got) != want || (got != nil) != present {
					t.Fatalf("Get gives %q for %q, want %q", got, key, want)
				}
			}

			from := " "
			to := "a\xfe"
			order := storage.Order(round%2 == 0)
			var want, got []string
			for _, key := range slices.Sorted(maps.Keys(model)) {
				if from <= key && key < to {
					want = append(want, key, model[key])
				}
			}
			for pair, err := range table.Scan([]byte(from), []byte(to), order) {
				testkit.NoError(t, err)
				if got == nil {
					change() // The scan must not see this.
				}
				if order == storage.Ascending {
					got = append(got, string(pair.Key), string(pair.Value))
				} else {
					got = slices.Insert(got, 0, string(pair.Key), string(pair.Value))
				}
			}
			if len(want) < 100 || !slices.Equal(got, want) {
				t.Fatalf("a scan gives %q, want %q", got, want)
			}
		}
	})
}
