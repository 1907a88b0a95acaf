// Package locktest checks a lock.Locker against the contract in package lock. Every back end runs this
// one suite, and so can yours.
package locktest

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/personsvc/personsvc/cachex/lock"
)

// patience bounds what must happen soon. It is far above what a healthy back end needs, so that a busy
// machine fails no test.
const patience = 15 * time.Second

// A Link is the network between one Locker and its service.
type Link interface {
	Cut()             // closes its connections and refuses new ones
	BlackHole() error // keeps its connections open and passes nothing
	Heal() error
}

// A Backend is a running lock service.
type Backend struct {
	// Connect returns a new Locker, as another process would have, on a link of its own. Both last
	// until the test ends.
	Connect func(*testing.T) (lock.Locker, Link)
	// Lifetime is how long a lock lasts without a sign of life from its holder.
	Lifetime time.Duration
}

// Run runs the suite. It looks for leaked goroutines, so no other test may run beside it.
func Run(t *testing.T, b Backend) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		assert.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.NoError(t, goleak.Find(before, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT")))
		}, patience, 100*time.Millisecond)
	})
	for name, test := range map[string]func(*testing.T){
		"ExcludesPerName":           b.excludesPerName,
		"ComparesNamesExactly":      b.comparesNamesExactly,
		"TakesAnyBatchSize":         b.takesAnyBatchSize,
		"HasOneHolderUnderRaces":    b.hasOneHolderUnderRaces,
		"HoldsPastItsLifetime":      b.holdsPastItsLifetime,
		"WakesEveryWaiter":          b.wakesEveryWaiter,
		"WakesPromptly":             b.wakesPromptly,
		"WaitsForEveryName":         b.waitsForEveryName,
		"LetsAWaiterLeave":          b.letsAWaiterLeave,
		"OutlivesADeadHolder":       func(t *testing.T) { b.outlivesHolder(t, cut) },
		"OutlivesAFrozenHolder":     func(t *testing.T) { b.outlivesHolder(t, Link.BlackHole) },
		"FailsFastWithServiceDown":  func(t *testing.T) { b.failsFast(t, cut) },
		"FailsFastWithServiceQuiet": func(t *testing.T) { b.failsFast(t, Link.BlackHole) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func cut(link Link) error {
	link.Cut()
	return nil
}

// locker connects one whose link stays whole.
func (b Backend) locker(t *testing.T) lock.Locker {
	locker, _ := b.Connect(t)
	return locker
}

// names returns lock names that no other test uses.
func names(t *testing.T, count int) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprintf("%s:%d", t.Name(), i)
	}
	return list
}

// try is TryLock, repeated while it fails, as any back end may when the machine stalls.
func try(t *testing.T, l lock.Locker, names ...string) (lease lock.Lease) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		lease, err = l.TryLock(t.Context(), names)
		assert.NoError(c, err)
	}, patience, 50*time.Millisecond)
	require.Len(t, lease.Busy, len(names))
	return lease
}

// hold takes names that must all be free.
func hold(t *testing.T, l lock.Locker, names ...string) lock.Lease {
	t.Helper()
	lease := try(t, l, names...)
	require.NotContains(t, lease.Busy, true)
	return lease
}

// holdSoon takes names that must all become free.
func holdSoon(t *testing.T, l lock.Locker, names ...string) lock.Lease {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		lease := try(t, l, names...)
		if !slices.Contains(lease.Busy, true) {
			return lease
		}
		lease.Release()
		require.True(t, time.Now().Before(deadline), "the names never became free")
	}
}

func requireBusy(t *testing.T, l lock.Locker, names ...string) {
	t.Helper()
	lease := try(t, l, names...)
	lease.Release()
	require.NotContains(t, lease.Busy, false)
}

// wait starts a Wait, and returns where its result will arrive.
func wait(ctx context.Context, l lock.Locker, names ...string) <-chan error {
	result := make(chan error, 1)
	go func() { result <- l.Wait(ctx, names) }()
	return result
}

// requireWaiting also gives the waiters time to begin, which cannot be seen from outside.
func requireWaiting(t *testing.T, waiters ...<-chan error) {
	t.Helper()
	time.Sleep(100 * time.Millisecond)
	for _, waiter := range waiters {
		require.Empty(t, waiter, "Wait returned while a name was held")
	}
}

func outcome(t *testing.T, waiter <-chan error) error {
	t.Helper()
	select {
	case err := <-waiter:
		return err
	case <-time.After(patience):
		require.FailNow(t, "Wait never returned")
		return nil
	}
}
