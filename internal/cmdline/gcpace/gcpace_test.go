package gcpace

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func awaitPercent(t *testing.T, what string, reached func(percent uint64) bool) {
	t.Helper()
	setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		runtime.GC()
		metrics.Read(setting)
		if reached(setting[0].Value.Uint64()) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("with %s the heap may grow by %d%%", what, setting[0].Value.Uint64())
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Start()
	table := make([]byte, 100<<20)
	awaitPercent(t, "a large table", func(percent uint64) bool { return percent <= 20 })
	runtime.KeepAlive(table)
	pointers := make([]*int, 8<<20)
	awaitPercent(t, "many pointers", func(percent uint64) bool { return percent > 90 && percent <= 100 })
	runtime.KeepAlive(pointers)
	awaitPercent(t, "next to nothing", func(percent uint64) bool { return percent == 500 })
	Serve()
	awaitPercent(t, "an idle server", func(percent uint64) bool { return percent == 1600 })
	serving.Store(false)
}
