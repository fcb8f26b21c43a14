package storage

import "time"

// A write takes time by the tile, and whoever comes during one must wait for its end. So while lone
// receipts are arriving, a large request goes in a little at a time, and they join the next part.
const (
	// A request of up to loneEntries counts as a lone receipt, for loneMemory.
	loneEntries = 16
	loneMemory  = 2 * time.Second
	turnEntries = 512
)

// turnSize returns how many of a request's remaining entries go into its next write.
func (s *Store) turnSize(remaining int) int {
	last := s.lastLone.Load()
	// Where storage is shared, a write costs little more for being large.
	if last == nil || time.Since(*last) > loneMemory || s.backend.Sharing() != nil {
		return remaining
	}
	return min(remaining, turnEntries)
}
