package client

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"time"

	"rlog/api"
)

// HeadTimes yields the log's own word on when it first had each size witnessed, in order of size. It starts
// at the size from, or at the last head before since if that is larger, and ends with the first head that is
// dated until or later. Either time may be zero. An export and the first release answer api.CodeNotFound.
func (l *Log) HeadTimes(ctx context.Context, from uint64, since, until time.Time) iter.Seq2[api.HeadTime, error] {
	query := url.Values{}
	for name, bound := range map[string]time.Time{"since": since, "until": until} {
		if !bound.IsZero() {
			query[name] = number(uint64(max(bound.Unix(), 0)))
		}
	}
	return paged(from, func(from uint64) ([]api.HeadTime, uint64, error) {
		query["from"] = number(from)
		page, err := fetch[api.HeadTimes](ctx, l, get("v1/times", query))
		if err != nil {
			return nil, 0, err
		}
		heads, err := addUp(page, from)
		if len(heads) == 0 {
			page.Next = 0
		}
		return heads, page.Next, err
	})
}

var errTimesOrder = errors.New("the log's times of heads are out of order")

func addUp(page *api.HeadTimes, from uint64) ([]api.HeadTime, error) {
	if len(page.Sizes) != len(page.Times) {
		return nil, errTimesOrder
	}
	heads := make([]api.HeadTime, len(page.Sizes))
	var last api.HeadTime
	for i := range heads {
		heads[i] = api.HeadTime{Size: last.Size + page.Sizes[i], ExistedBy: last.ExistedBy + page.Times[i]}
		if heads[i].Size <= last.Size || heads[i].Size < from {
			return nil, errTimesOrder
		}
		last = heads[i]
	}
	if page.Next != 0 && page.Next <= last.Size {
		return nil, errTimesOrder
	}
	return heads, nil
}
