package calls

import "rlog/recorder/calls/internal/lineindex"

// Small segments put the tests' few calls on both sides of every boundary.
func init() { lineindex.SegmentSize = 40 << 10 }
