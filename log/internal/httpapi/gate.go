package httpapi

import (
	"context"
	"io"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"rlog/api"
	"rlog/internal/web/httpserver"
	"rlog/log/internal/admin"
	"rlog/log/internal/refusal"
	"rlog/receipts/findings"
)

// Limits are those of log.Limits that a Gate enforces.
type Limits struct{ Requests, BodyMiB, Rate int }

// freeBytes of each body do not count, so that large uploads never keep a lone receipt out.
const freeBytes = 8 << 10

// A Gate refuses at once what is past the limits. No caller's share is large enough to starve the rest.
type Gate struct {
	limits Limits

	mu     sync.Mutex
	total  usage
	shares map[string]*share // by caller; strangers have "", and the owner has none
}

type usage struct{ requests, bytes int }

type share struct {
	usage
	rate *rate.Limiter
}

// NewGate returns a Gate with nothing under way.
func NewGate(limits Limits) *Gate { return &Gate{limits: limits, shares: map[string]*share{}} }

// shareOf needs mu to be held.
func (g *Gate) shareOf(c admin.Caller) *share {
	if g.shares[c.Name] == nil {
		g.shares[c.Name] = &share{rate: rate.NewLimiter(rate.Limit(g.limits.Rate), max(2*g.limits.Rate, api.MaxBatch))}
	}
	return g.shares[c.Name]
}

// A pass is one request's part of a share. A nil pass counts nothing.
type pass struct {
	gate        *Gate
	share       *share
	read, bytes int
}

var errOverloaded = refusal.Errorf(api.CodeUnavailable, "the log is at its limit; send this again in a moment")

// enter admits a request. Strangers' requests that do not wait are over too soon to be worth counting.
func (g *Gate) enter(ctx context.Context, c admin.Caller, waits bool) (*pass, error) {
	if httpserver.IsExcess(ctx) {
		return nil, errOverloaded
	}
	if c.Owner || (c.Name == "" && c.Invitation == nil && !waits) {
		return nil, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	share := g.shareOf(c)
	most := max(1, g.limits.Requests/4)
	if share.requests >= most {
		return nil, refusal.Errorf(api.CodeTooBusy,
			"at most %d such requests may be under way at once; send this again in a moment", most)
	}
	if g.total.requests >= g.limits.Requests {
		return nil, errOverloaded
	}
	share.requests++
	g.total.requests++
	return &pass{gate: g, share: share}, nil
}

func (p *pass) leave() {
	if p == nil {
		return
	}
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	for _, u := range []*usage{&p.share.usage, &p.gate.total} {
		u.requests--
		u.bytes -= p.bytes
	}
}

// meter charges a body's bytes to the pass as they arrive.
func (p *pass) meter(body io.Reader) io.Reader {
	if p == nil {
		return body
	}
	return io.TeeReader(body, p)
}

// Write counts bytes, and keeps none.
func (p *pass) Write(bytes []byte) (int, error) {
	p.read += len(bytes)
	return len(bytes), p.hold(p.read)
}

// hold charges the pass for a body of at least the given size.
func (p *pass) hold(size int) error {
	if p == nil || size <= freeBytes+p.bytes {
		return nil
	}
	more := size - freeBytes - p.bytes
	g := p.gate
	most := p.gate.limits.BodyMiB << 20
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case p.bytes+more > most/8*3:
		return refusal.Errorf(findings.CodeTooLarge,
			"this log takes requests of at most %d KiB; send several", most/8*3>>10)
	case p.share.bytes+more > most/8*3:
		return refusal.Errorf(api.CodeTooBusy,
			"your requests under way hold %d MiB; send this again when they are answered", p.share.bytes>>20)
	case g.total.bytes+more > most:
		return errOverloaded
	}
	p.bytes += more
	p.share.bytes += more
	g.total.bytes += more
	return nil
}

// Spend charges receipts to a member's rate.
func (g *Gate) Spend(c admin.Caller, count int) error {
	if c.Owner {
		return nil
	}
	g.mu.Lock()
	limiter := g.shareOf(c).rate
	g.mu.Unlock()
	if !limiter.AllowN(time.Now(), count) {
		return refusal.Errorf(api.CodeTooBusy,
			"a member may send %d receipts a second; send this again in a moment", g.limits.Rate)
	}
	return nil
}
