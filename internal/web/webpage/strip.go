package webpage

// A Strip shows a run of things from first to last, and where in it some are missing.
type Strip struct {
	// Description is for those who cannot see it.
	Description string
	Legend      Legend
	// First and Last label its ends.
	First, Last string
	Gaps        []Gap
}

// A Gap is a part of a Strip, in percentages. Its height is the share that is missing there.
type Gap struct{ X, Y, Width, Height float64 }

// A Stretch counts successive things, and those of them that are missing.
type Stretch struct{ Count, Missing int }

// A gap is at least this large, so that one missing thing among millions is seen.
const (
	minGapWidth  = 1.0
	minGapHeight = 50.0
)

// Draw sets the gaps.
func (s *Strip) Draw(stretches []Stretch) {
	total := 0
	for _, stretch := range stretches {
		total += stretch.Count
	}
	before := 0
	for _, stretch := range stretches {
		if stretch.Missing > 0 {
			width := max(100*float64(stretch.Count)/float64(total), minGapWidth)
			height := max(100*float64(stretch.Missing)/float64(stretch.Count), minGapHeight)
			s.addGap(Gap{min(100*float64(before)/float64(total), 100-width), 100 - height, width, height})
		}
		before += stretch.Count
	}
}

// addGap widens the last gap if it can, since a seam would show between two.
func (s *Strip) addGap(gap Gap) {
	if len(s.Gaps) > 0 {
		last := &s.Gaps[len(s.Gaps)-1]
		if last.Height == gap.Height && last.X+last.Width >= gap.X-0.01 {
			last.Width = gap.X + gap.Width - last.X
			return
		}
	}
	s.Gaps = append(s.Gaps, gap)
}
