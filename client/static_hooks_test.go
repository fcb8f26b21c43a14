package client

import (
	"context"

	"rlog/internal/durable"
)

// ExportThrough is ExportTo with kept receipts, and with its files written through wrap.
func (l *Log) ExportThrough(ctx context.Context, dir string, wrap func(durable.WriteFunc) durable.WriteFunc) error {
	_, err := l.exportTo(ctx, dir, true, wrap(durable.Under(dir, durable.PrivateFile, durable.PrivateDir)))
	return err
}
