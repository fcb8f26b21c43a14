package log

import (
	"cmp"
	"math"
	"sort"

	"rlog/api"
	"rlog/log/internal/httpapi"
)

const timesPerPage = 1 << 16

func (s *server) getHeadTimes(r *httpapi.Request) error {
	from, fromErr := r.Number("from", 0)
	since, sinceErr := r.Number("since", 0)
	until, untilErr := r.Number("until", math.MaxInt64)
	if err := cmp.Or(fromErr, sinceErr, untilErr); err != nil {
		return err
	}
	start, err := s.lastSizeBefore(int64(min(since, math.MaxInt64)))
	if err != nil {
		return err
	}
	page, err := s.headTimes(max(from, start), int64(min(until, math.MaxInt64)))
	return httpapi.SendJSON(r, page, err)
}

// lastSizeBefore returns the largest size whose first head is from before a time, or 0.
func (l *Log) lastSizeBefore(seconds int64) (_ uint64, failure error) {
	if seconds == 0 {
		return 0, nil
	}
	size := sort.Search(int(l.store.Size()), func(index int) bool {
		head, err := l.store.HeadCovering(uint64(index))
		failure = cmp.Or(failure, err)
		return head == nil || head.ExistedBy.Unix() >= seconds
	})
	return uint64(size), failure
}

// headTimes lists the first head of each size, up to the first that is dated until or later.
func (l *Log) headTimes(from uint64, until int64) (*api.HeadTimes, error) {
	page := new(api.HeadTimes)
	var last api.HeadTime
	for head, err := range l.store.HeadTimes(from) {
		switch {
		case err != nil:
			return nil, err
		case head.Size == last.Size:
			continue
		case len(page.Sizes) == timesPerPage:
			page.Next = head.Size
			return page, nil
		}
		next := api.HeadTime{Size: head.Size, ExistedBy: head.ExistedBy.Unix()}
		page.Sizes = append(page.Sizes, next.Size-last.Size)
		page.Times = append(page.Times, next.ExistedBy-last.ExistedBy)
		last = next
		if next.ExistedBy >= until {
			break
		}
	}
	return page, nil
}
