package storage

import (
	"time"

	"rlog/internal/tiles"
)

// A write takes time by the tile, and whoever comes during one must wait for its end. So while lone
// receipts are arriving, a large request goes in a tile at a time, and they go between.
const (
	// A request of up to loneEntries counts as a lone receipt, for loneMemory.
	loneEntries = 16
	loneMemory  = 2 * time.Second
)

// paysByTheTile is false where storage is shared. There, a write costs little more for being large.
func (s *Store) paysByTheTile() bool { return s.backend.Sharing() == nil }

// turnSize returns how many of a request's remaining entries go into its next write.
func (s *Store) turnSize(remaining int) int {
	last := s.lastLone.Load()
	if last == nil || time.Since(*last) > loneMemory || !s.paysByTheTile() {
		return remaining
	}
	return min(remaining, tiles.Width-int(s.Size()%tiles.Width))
}

// endWithTile leaves the last of many requests for the next write, if this one then ends with a tile.
// That spares it a partial tile and bundle, which cost more than full ones. size is the tree's.
func endWithTile(group []*request, size uint64) (now, later []*request) {
	entries := countEntries(group)
	if min(len(group), entries) < tiles.Width {
		return group, nil
	}
	beyond := int((size + uint64(entries)) % tiles.Width)
	end := len(group)
	for beyond > 0 {
		end--
		beyond -= len(group[end].entries)
	}
	if beyond < 0 {
		return group, nil
	}
	return group[:end:end], group[end:]
}
