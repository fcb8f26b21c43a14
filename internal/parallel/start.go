package parallel

import "sync"

// Start calls f on a goroutine of its own, and returns a function that waits for the result.
func Start[T any](f func() (T, error)) func() (T, error) {
	result := sync.OnceValues(f)
	go func() { _, _ = result() }()
	return result
}
