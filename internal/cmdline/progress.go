package cmdline

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

const (
	noticeable = 500 * time.Millisecond
	redraw     = 100 * time.Millisecond
)

// A Progress shows how far long work has come, if stderr is a terminal.
type Progress struct {
	file    *os.File
	started time.Time

	mu    sync.Mutex
	what  string
	bar   *progressbar.ProgressBar
	moved time.Time
	// idle is set from Between until Clear.
	idle *time.Timer
}

// NewProgress returns a Progress that shows nothing until the work has taken a noticeable time.
func NewProgress(c *cli.Context) *Progress {
	p := &Progress{started: time.Now()}
	if file, ok := c.App.ErrWriter.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.file = file
	}
	return p
}

// Show says how much of a step is done. A total of 0 is unknown.
func (p *Progress) Show(what string, done, total uint64) {
	if p.file == nil || time.Since(p.started) < noticeable {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moved = time.Now()
	p.draw(what, done, total)
}

// Between has a spinner say what goes on whenever no step moves, until Clear.
func (p *Progress) Between(what string) *Progress {
	if p.file == nil {
		return p
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = time.AfterFunc(2*noticeable, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.idle == nil {
			return
		}
		p.idle.Reset(redraw)
		if time.Since(p.moved) >= 2*noticeable {
			p.draw(what, 0, 0)
		}
	})
	return p
}

func (p *Progress) draw(what string, done, total uint64) {
	if what != p.what {
		p.erase()
		limit := int64(total)
		if total == 0 {
			limit = -1
		}
		// With an interval, the library would draw spinners from a goroutine of its own.
		p.what = what
		p.bar = progressbar.NewOptions64(
			limit,
			progressbar.OptionSetWriter(p.file),
			progressbar.OptionSetDescription(what),
			progressbar.OptionThrottle(
				redraw,
			),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish(),
		)
	}
	// A bar that cannot be drawn is no reason to stop.
	if total == 0 {
		_ = p.bar.Add(1) // A spinner turns only when its count changes.
	} else {
		_ = p.bar.Set64(int64(done))
	}
}

// Clear removes the bar.
func (p *Progress) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = nil
	p.erase()
}

func (p *Progress) erase() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
		p.what = ""
	}
}
