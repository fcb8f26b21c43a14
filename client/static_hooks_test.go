package client

import (
	"context"

	"rlog/internal/disk"
)

// ExportThrough is ExportTo with kept receipts, and with its files written through wrap.
func (l *Log) ExportThrough(ctx context.Context, dir string, wrap func(disk.WriteFunc) disk.WriteFunc) error {
	_, err := l.exportTo(ctx, dir, true, wrap(disk.Under(dir, disk.PrivateFile, disk.PrivateDir)))
	return err
}
