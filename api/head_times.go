package api

// HeadTimes is one page of an outline of the head history. Nothing signs it: it tells a reader which heads
// are worth fetching. Each number is the step from the one before in its list, and the first is from 0.
type HeadTimes struct {
	Sizes []uint64 `json:"sizes"`
	Times []int64  `json:"times"`
	// Next, if set, is where the next page starts.
	Next uint64 `json:"next,omitzero"`
}

// A HeadTime says by when a log claims that a size was first witnessed, in Unix seconds.
type HeadTime struct {
	Size      uint64
	ExistedBy int64
}
