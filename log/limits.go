package log

import (
	"cmp"
	"time"

	"rlog/internal/web/httpserver"
	"rlog/log/internal/httpapi"
)

// Limits bound what callers can tie up. A field that is 0 has its value in DefaultLimits.
type Limits struct {
	Connections int
	// Requests bounds those under way. One member may have a quarter of them, and so may all
	// strangers who wait for witnesses.
	Requests int
	// BodyMiB bounds the memory that request bodies hold. One member may have three eighths of it.
	BodyMiB int
	// Rate is the receipts a second that one member may send, in bursts of up to a full batch or
	// two seconds' worth.
	Rate int
	// Timeout is how long a client gets to send a request, and to read the answer.
	Timeout time.Duration
}

// DefaultLimits are well above real use.
var DefaultLimits = Limits{
	Connections: httpserver.DefaultLimits.Connections, Timeout: httpserver.DefaultLimits.Timeout,
	Requests: 8192, BodyMiB: 256, Rate: 500_000,
}

func (l Limits) withDefaults() Limits {
	d := DefaultLimits
	return Limits{
		Connections: cmp.Or(l.Connections, d.Connections),
		Requests:    cmp.Or(l.Requests, d.Requests),
		BodyMiB:     cmp.Or(l.BodyMiB, d.BodyMiB),
		Rate:        cmp.Or(l.Rate, d.Rate),
		Timeout:     cmp.Or(l.Timeout, d.Timeout),
	}
}

func (l Limits) newGate() *httpapi.Gate {
	return httpapi.NewGate(httpapi.Limits{Requests: l.Requests, BodyMiB: l.BodyMiB, Rate: l.Rate})
}
