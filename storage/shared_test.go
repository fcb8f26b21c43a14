package storage_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/services"
	"rlog/proofs"
	"rlog/storage"
)

// withTwo runs a test on two stores of one cluster. The fault is the first one's.
func withTwo(t *testing.T, fault faults.Fault, test func(p place, a, b *storage.Store)) {
	t.Parallel()
	p := newCluster(t)
	p.use(t, fault, func(a *storage.Store) {
		p.use(t, faults.Fault{}, func(b *storage.Store) { test(p, a, b) })
	})
}

func follow(store *storage.Store) {
	store.Follow(func(context.Context, storage.News) error { return nil }, func(error) {})
}

func TestRepeatsRacingOnTwoStoresGetOneIndex(t *testing.T) {
	withTwo(t, faults.Fault{}, func(_ place, a, b *storage.Store) { raceRepeats(t, a, b) })
}

func TestAnIdleStoreFinishesWhatAnotherLeft(t *testing.T) {
	for _, kind := range []faults.Kind{faults.Index, faults.Kept} {
		t.Run(string(kind), func(t *testing.T) {
			withTwo(t, faults.Fault{Write: faults.Write{Kind: kind, Nth: 1}, Way: faults.Lost},
				func(_ place, dying, idle *storage.Store) {
					follow(idle)
					all := entries(0, 300)
					if _, err := dying.Append(t.Context(), all); !errors.Is(err, faults.ErrInjected) {
						t.Fatalf("got %v", err)
					}
					rig.Eventually(t,
						"the receipts are filed", func() bool { return testkit.Must(idle.KeptAt("acme", 299)) != nil })
					testkit.NoError(t, idle.Sync(t.Context()))
					checkWhole(t, idle, all)
				})
		})
	}
}

// loseLock ends the session that holds the log's lock, as MySQL does when its front end falls silent.
func (p place) loseLock(t *testing.T) {
	db := services.Database(p.settings)
	defer db.Close()
	var session int
	testkit.NoError(t, db.QueryRow("SELECT IS_USED_LOCK(CONCAT('rlog ', cluster)) FROM rlog_log").Scan(&session))
	testkit.Must(db.Exec(fmt.Sprint("KILL ", session)))
}

func TestAStoreThatHasLostTheLockWritesNothing(t *testing.T) {
	withTwo(t, faults.Fault{}, func(p place, a, b *storage.Store) {
		testkit.NoError(t, a.Update(t.Context(), func(late *storage.WriteTx) error {
			p.loseLock(t)
			testkit.NoError(t, b.Update(t.Context(),
				func(tx *storage.WriteTx) error { return tx.AddRecord(storage.Change{Receipt: []byte("b")}) }))
			_, appending := late.Append(t.Context(), []storage.Entry{{Leaf: entries(0, 1)[0].Leaf}})
			for _, err := range []error{late.AddRecord(storage.Change{Receipt: []byte("a")}), appending} {
				if !errors.Is(err, storage.ErrUnavailable) {
					t.Errorf("got %v", err)
				}
			}
			return nil
		}))
		testkit.NoError(t, a.Update(t.Context(), func(tx *storage.WriteTx) error {
			records := testkit.Must(a.Records(0))
			if fmt.Sprintf("%s", records) != "[b]" || !tx.NewRecords || a.Size() != 0 {
				t.Errorf("the records are %s, and there are %d entries", records, a.Size())
			}
			return nil
		}))
	})
}

// awaitKeepAlive returns once the session that holds the log's lock has broken a silence, well before
// MySQL would end it.
func (p place) awaitKeepAlive(t *testing.T) {
	db := services.Database(p.settings)
	defer db.Close()
	var session, longest int
	testkit.NoError(t, db.QueryRow("SELECT IS_USED_LOCK(CONCAT('rlog ', cluster)) FROM rlog_log").Scan(&session))
	rig.Eventually(t, "the session is kept alive", func() bool {
		silent := secondsSilent(t, db, session)
		longest = max(longest, silent)
		return silent < longest
	})
}

// secondsSilent does not ask information_schema, which fails while another session runs a binary statement.
func secondsSilent(t *testing.T, db *sql.DB, session int) int {
	rows := testkit.Must(db.Query("SHOW PROCESSLIST"))
	defer rows.Close()
	for rows.Next() {
		var id, seconds int
		var other []byte
		testkit.NoError(t, rows.Scan(&id, &other, &other, &other, &other, &seconds, &other, &other))
		if id == session {
			return seconds
		}
	}
	t.Fatalf("the session has ended: %v", rows.Err())
	return 0
}

func TestASlowTransactionKeepsItsLock(t *testing.T) {
	withTwo(t, faults.Fault{}, func(p place, a, _ *storage.Store) {
		testkit.NoError(t, a.Update(t.Context(), func(tx *storage.WriteTx) error {
			p.awaitKeepAlive(t)
			_, err := tx.Append(t.Context(), entries(0, 1))
			return err
		}))
	})
}

// racing appends every batch twice, as if a front end that had lost the lock had got in first.
type racing struct{ storage.Backend }

func (r racing) Append(ctx context.Context, leaves []proofs.Leaf) ([]uint64, error) {
	testkit.Must(r.Backend.Append(ctx, leaves))
	return r.Backend.Append(ctx, leaves)
}

func TestALeafThatIsLoggedTwiceHasItsFirstIndexAndIsKeptOnce(t *testing.T) {
	t.Parallel()
	p := newCluster(t)
	all := entries(0, 5)
	store := testkit.Must(storage.Open(t.Context(), racing{testkit.Must(p.open(t.Context()))}, p.identity))
	defer store.Close()
	if _, err := store.Append(t.Context(), all); !errors.Is(err, storage.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
	for i, placed := range testkit.Must(store.Append(t.Context(), all)) {
		if placed != (storage.Placed{Index: uint64(i), Repeated: true}) {
			t.Errorf("entry %d: %v", i, placed)
		}
	}
	var kept []uint64
	for receipt, err := range store.Kept("acme", 0) {
		testkit.NoError(t, err)
		kept = append(kept, receipt.Index)
	}
	if store.Size() != 10 || fmt.Sprint(kept) != "[0 1 2 3 4]" {
		t.Errorf("of %d entries, %v are kept", store.Size(), kept)
	}
}

// Tessera's driver, left to itself, never gets over this in a bucket with a prefix.
func TestAnInterruptedIntegrationIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	p := newCluster(t)
	var struck atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(p.settings.S3.Endpoint)))
	proxy.ModifyResponse = func(answer *http.Response) error {
		r := answer.Request
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "tile/0/000") && !struck.Swap(true) {
			answer.StatusCode = http.StatusForbidden // The tile is stored all the same.
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	defer server.Close()
	p.settings.S3.Endpoint = server.URL
	p.use(t, faults.Fault{}, func(store *storage.Store) {
		testkit.Must(store.Append(t.Context(), entries(0, 300)))
		p.sign(t, store)
		if !struck.Load() {
			t.Error("no write has failed")
		}
	})
}

func TestPartialTilesAreRemovedAndStillRead(t *testing.T) {
	t.Parallel()
	p := newCluster(t)
	p.use(t, faults.Fault{}, func(store *storage.Store) {
		testkit.Must(store.Append(t.Context(), entries(0, 10)))
		p.sign(t, store)
		testkit.Must(store.Append(t.Context(), entries(10, 600)))
		p.sign(t, store)
		rig.Eventually(t, "the partial tile is gone", func() bool {
			time.Sleep(200 * time.Millisecond)
			objects := testkit.Must(services.Objects(t.Context(), p.settings))
			return objects[p.settings.S3.Prefix+"/tile/0/000.p/10"] == 0 &&
				objects[p.settings.S3.Prefix+"/tile/0/000"] > 0
		})
	})
	backend := testkit.Must(p.open(t.Context()))
	defer backend.Close()
	if tile := testkit.Must(backend.ReadTile(t.Context(), 0, 0, 10)); len(tile) != 8192 {
		t.Errorf("got %d bytes", len(tile))
	}
}

func TestNothingIsWrittenByOldRecords(t *testing.T) {
	withTwo(t, faults.Fault{}, func(_ place, a, b *storage.Store) {
		testkit.NoError(t, a.Update(t.Context(), func(tx *storage.WriteTx) error {
			return tx.AddRecord(storage.Change{Receipt: []byte("policy"), SetsPolicy: true})
		}))
		write := func() (appending, filing error) {
			_, appending = b.Append(t.Context(), entries(0, 1))
			return appending, b.AddHead(t.Context(), proofs.Head{}, 0)
		}
		appending, filing := write()
		if !errors.Is(appending, storage.ErrStale) || !errors.Is(filing, storage.ErrStale) || b.Size() > 0 {
			t.Errorf("got %v and %v", appending, filing)
		}
		testkit.NoError(t, b.Update(t.Context(), func(tx *storage.WriteTx) error { tx.Seen(1); return nil }))
		testkit.NoError(t, errors.Join(write()))
	})
}

func TestCheckpointsAndHeadsNeverGoBack(t *testing.T) {
	withTwo(t, faults.Fault{}, func(p place, a, b *storage.Store) {
		var signed [2]proofs.Checkpoint
		for i, store := range []*storage.Store{a, b} {
			testkit.Must(store.Append(t.Context(), entries(i, 1)))
			signed[i] = p.sign(t, store)
		}
		err := a.WriteCheckpoint(t.Context(), signed[0])
		if !errors.Is(err, storage.ErrStale) || string(testkit.Must(a.ReadCheckpoint(t.Context()))) != signed[1].Note {
			t.Errorf("got %v", err)
		}
		testkit.NoError(t, b.AddHead(t.Context(), proofs.Head{Checkpoint: signed[1], ExistedBy: time.Unix(100, 0)}, 0))
		testkit.NoError(t, a.AddHead(t.Context(), proofs.Head{Checkpoint: signed[0], ExistedBy: time.Unix(101, 0)}, 0))
		if newest := testkit.Must(a.NewestHead()); newest.Size != 2 {
			t.Errorf("the newest head has %d entries", newest.Size)
		}
		for _, tree := range []proofs.Tree{{Size: 3}, {Size: 2}} {
			testkit.ErrorContains(t, a.WriteCheckpoint(t.Context(),
				testkit.Must(proofs.SignCheckpoint(tree, p.signer))), "would fork the log")
		}
	})
}

// forEachTable runs statements in which % stands for a table's name.
func forEachTable(t *testing.T, p place, statements string) {
	for table := range strings.FieldsSeq("SeqCoord IntCoord Seq rlog_log rlog_index rlog_private") {
		testkit.NoError(t, services.Exec(p.settings, strings.ReplaceAll(statements, "%", table)))
	}
}

const (
	saveTable    = "CREATE TABLE old_% SELECT * FROM %"
	restoreTable = "BEGIN; DELETE FROM %; INSERT INTO % SELECT * FROM old_%; COMMIT"
)

func TestAnOlderDatabaseShowsWithoutACheckpoint(t *testing.T) {
	t.Parallel()
	for _, lost := range []int{1, 300} { // A wider partial bundle, and a full one.
		p := newCluster(t)
		p.use(t, faults.Fault{}, func(store *storage.Store) {
			testkit.Must(store.Append(t.Context(), entries(0, 10)))
			p.sign(t, store)
			forEachTable(t, p, saveTable)
			testkit.Must(store.Append(t.Context(), entries(10, lost)))
			rig.Eventually(t,
				"the tiles are written", func() bool { return store.AwaitTiles(t.Context(), store.Size()) == nil })
		})
		forEachTable(t, p, restoreTable)
		_, err := p.open(t.Context())
		testkit.ErrorContains(t, err, "the database knows only 10")
	}
}

func TestAnOlderOrWipedServiceStopsTheStore(t *testing.T) {
	t.Parallel()
	removeObjects := func(t *testing.T, p place, spared map[string]int64) {
		for key := range testkit.Must(services.Objects(t.Context(), p.settings)) {
			if _, found := spared[key]; !found {
				testkit.Must(services.Bucket(p.settings).
					DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &p.settings.S3.Bucket, Key: &key}))
			}
		}
	}
	for want, harm := range map[string]func(*testing.T, place, map[string]int64){
		"the database holds no log": func(t *testing.T, p place,
			_ map[string]int64) {
			forEachTable(t, p, "DROP TABLE %")
		},
		"an older copy of the": func(t *testing.T, p place, _ map[string]int64) {
			forEachTable(t, p, restoreTable)
		},
		"the bucket holds no log": func(t *testing.T, p place,
			_ map[string]int64) {
			removeObjects(t, p, nil)
		},
		"the bucket lacks the newest tiles": removeObjects,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := newCluster(t)
			p.use(t, faults.Fault{}, func(store *storage.Store) {
				follow(store)
				testkit.Must(store.Append(t.Context(), entries(0, 10)))
				p.sign(t, store)
				forEachTable(t, p, saveTable)
				objects := testkit.Must(services.Objects(t.Context(), p.settings))
				testkit.Must(store.Append(t.Context(), entries(10, 10)))
				p.sign(t, store)
				harm(t, p, objects)
				rig.Eventually(t, "the store stops", func() bool {
					err := store.Sync(t.Context())
					return err != nil && !errors.Is(err, storage.ErrUnavailable)
				})
				_, err := store.Append(t.Context(), entries(20, 1))
				testkit.ErrorContains(t, err, "would fork the log")
			})
			_, err := p.open(t.Context())
			testkit.ErrorContains(t, err, want)
		})
	}
}
