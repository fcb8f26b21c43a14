package console

import "time"

// SetClock replaces the clock.
func (o *Options) SetClock(now func() time.Time) { o.now = now }

// Patterns lists the routes.
func (c *Console) Patterns() (patterns []string) {
	for _, route := range c.routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}
