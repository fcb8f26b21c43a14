package cmdline

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// AsServer is UntilSignal for a server, which must outlive its terminal and whoever reads its
// stderr. From now on a hang-up does nothing, and a write to a closed pipe only fails.
func AsServer(ctx context.Context) (context.Context, context.CancelFunc) {
	// Unlike signal.Ignore, this is not handed down to child processes.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	return UntilSignal(ctx)
}
