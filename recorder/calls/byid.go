package calls

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"rlog/receipts/toolcall"
)

func hasID(start string) func(*Receipt) bool {
	return func(r *Receipt) bool { return r.Recorded() && strings.HasPrefix(r.Links()[0], start) }
}

func (c *Call) isNamed(id string) bool {
	return id == "" || c.Name() == id || slices.ContainsFunc(c.Receipts, hasID(id))
}

// byID returns the calls that Query.ID can mean.
func (h *History) byID(id string) (calls []*Call, _ error) {
	some, err := h.find(linkKey(id), hasID(id))
	if err != nil {
		return nil, err
	}
	if len(some) > 0 {
		calls, err = h.callsOf(some)
		return slices.DeleteFunc(calls, func(c *Call) bool { return !c.isNamed(id) }), err
	}
	name, err := nameEncoding.DecodeString(id)
	if err != nil || len(name) != nameSize {
		return nil, nil
	}
	second := time.Unix(int64(binary.BigEndian.Uint64(name))>>24, 0)
	query := &Query{Filter: toolcall.Filter{Since: second, Until: second.Add(time.Second)}}
	for call, err := range h.scan(context.Background(), query) {
		if err != nil {
			return nil, err
		}
		if call.Name() == id {
			calls = append(calls, call)
		}
	}
	return calls, nil
}
