package harness

import (
	"context"
	"math"
	"time"
)

// Sleep waits for d, or returns the context's error sooner.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// background starts work and returns the function that cancels it and waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}

// wholeSeconds rounds up, for wrk and pprof, which take no fractions.
func wholeSeconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
