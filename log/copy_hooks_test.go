package log

import (
	"context"

	"rlog/internal/disk"
	"rlog/internal/fsck"
)

// BackupThrough makes a backup whose files are written through wrap. Only one may run at a time.
func (l *Log) BackupThrough(ctx context.Context, dir string, wrap func(disk.WriteFunc) disk.WriteFunc) error {
	l.options.wrapFiles = wrap
	_, err := l.backup(ctx, dir)
	return err
}

// CatchUpThrough is CatchUp with options, and with its files written through wrap.
func CatchUpThrough(
	ctx context.Context, dir string, export *fsck.Export, options Options,
	wrap func(disk.WriteFunc) disk.WriteFunc,
) error {
	options.wrapFiles = wrap
	_, err := catchUp(ctx, dir, export, options)
	return err
}
