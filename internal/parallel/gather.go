package parallel

import "runtime"

// Gather lets the goroutines that are ready to run join a group, so that they can share a costly step.
// It yields the processor until count reports that the group is full, or that it has stopped growing.
// It sets no timer, so a lone caller waits for nothing.
func Gather(count func() (size int, full bool)) {
	before := 0
	for {
		size, full := count()
		if full || size == before {
			return
		}
		before = size
		runtime.Gosched()
	}
}
