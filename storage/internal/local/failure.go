package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"rlog/storage"
)

// Pebble meets a failed write by calling its logger's Fatalf, which must not return, or by
// panicking with its locks held. Neither may end the process. The table is abandoned instead: the
// goroutine at fault is parked, all who use the table get the cause, and its files stay as a crash
// would leave them. Pebble's lock on them lasts until the process ends.

var errAbandoned = errors.New("the log's storage failed")

func (t *table) abandon(cause any) {
	t.fail(fmt.Errorf("%w (%v); nothing acknowledged is lost, so fix the cause and start again", errAbandoned, cause))
}

// guard runs work that takes Pebble's locks, and stops waiting for it if the table is abandoned.
func (t *table) guard(work func() error) error {
	if err := context.Cause(t.alive); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				t.abandon(cause)
			}
		}()
		done <- work()
	}()
	select {
	case err := <-done:
		return err
	case <-t.alive.Done():
		return context.Cause(t.alive)
	}
}

// usable returns why the table cannot be used, or nil.
func (t *table) usable() error {
	if damage := t.damage.Load(); damage != nil {
		return *damage
	}
	return context.Cause(t.alive)
}

// explain says of an error from reading whether it is the machine's or the files'.
func (t *table) explain(err error) error {
	if err == nil {
		return nil
	}
	if machine := notDamage(err); machine != nil {
		return machine
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	if t.rebuildable {
		return fmt.Errorf("%w (%s)", storage.ErrIndexDamaged, cause)
	}
	return fmt.Errorf("the private store is missing or damaged (%s); restore %s from a backup", cause, t.dir)
}

// notDamage explains an error that is the machine's and not the files', or returns nil. Advice to
// restore a backup would then cost receipts for nothing.
func notDamage(err error) error {
	if errors.Is(err, errAbandoned) {
		return err
	}
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EROFS, syscall.EACCES, syscall.EPERM,
		syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN:
		return fmt.Errorf("the log's storage cannot be used (%w); "+
			"nothing acknowledged is lost, so fix the cause and start again", err)
	}
	return nil
}

// events replace Pebble's defaults, by which any damaged block is fatal. Whoever read that block
// gets an error anyway.
func (t *table) events() *pebble.EventListener {
	return &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}, BackgroundError: t.backgroundError}
}

// backgroundError ends work that Pebble would retry without pause or end, while all writers wait.
func (t *table) backgroundError(err error) {
	_, ofSystem := errors.AsType[syscall.Errno](err)
	damaged := pebble.IsCorruptionError(err)
	switch {
	case damaged && t.rebuildable:
		damage := t.explain(err)
		t.damage.Store(&damage)
		time.Sleep(50 * time.Millisecond) // The retries go on until the next use has the table rebuilt.
	case damaged:
		t.fail(t.explain(err))
		select {}
	case ofSystem:
		t.abandon(err)
		select {}
	default:
		t.logger.Error("the log's storage reports an error", "cause", err)
	}
}

type pebbleLogger struct {
	logger  *slog.Logger
	abandon func(cause any)
}

func (l pebbleLogger) Infof(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.logger.Error(fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.abandon(fmt.Sprintf(format, args...))
	select {}
}
