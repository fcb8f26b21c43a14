// Package gcpace paces the garbage collector by the work that a collection takes.
//
// Go lets a heap grow by its own size between collections. That collects a small heap all the time,
// and doubles the tables of a large verification, which hold no pointers and cost nothing to keep.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
)

// The least that the heap may grow between collections. A server's many goroutines and cached
// blocks make each collection dear.
const (
	commandGrowth = 20 << 20
	serverGrowth  = 64 << 20
)

const minPercent = 10

var serving atomic.Bool

// Serve says that the process is a busy server from now on.
func Serve() { serving.Store(true) }

// Start sets the pace for the rest of the process, unless the user has set GOGC.
var Start = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
})

// pace sets the next goal, and runs again after the next collection.
func pace(struct{}) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(percent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	runtime.AddCleanup(new(*int), pace, struct{}{})
}

// percent lets the heap grow by as much as a collection must scan.
func percent(live, scanned uint64) int {
	least := uint64(commandGrowth)
	if serving.Load() {
		least = serverGrowth
	}
	growth := max(least, min(scanned, live))
	// The runtime's smallest goal is 4 MiB times the percentage, so a smaller heap counts as that.
	return int(max(100*growth/max(live, 4<<20), minPercent))
}
