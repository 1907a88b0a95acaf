// Package clock tells monotonic time as one integer, which is cheap to read and fits an atomic.
package clock

import (
	"context"
	"sync/atomic"
	"time"
)

var origin = time.Now()

// Now returns the time since the process started. Setting the wall clock does not move it.
func Now() time.Duration { return time.Since(origin) }

// Sleep pauses for d, or until ctx ends, and then returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// A Mark is a time or a position that only moves forward. It is safe for concurrent use.
type Mark[T ~int64] struct{ value atomic.Int64 }

// Load returns the furthest value so far.
func (m *Mark[T]) Load() T { return T(m.value.Load()) }

// Advance moves the mark to v, unless it is past v already.
func (m *Mark[T]) Advance(v T) {
	for old := m.value.Load(); old < int64(v) && !m.value.CompareAndSwap(old, int64(v)); {
		old = m.value.Load()
	}
}
