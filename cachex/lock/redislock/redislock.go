// Package redislock locks with redsync: on one Redis, or by majority over independent ones.
package redislock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/redis/go-redis/v9"

	"github.com/personsvc/personsvc/cachex/internal/clock"
	"github.com/personsvc/personsvc/cachex/internal/redisx"
	"github.com/personsvc/personsvc/cachex/lock"
)

const (
	defaultLifetime = time.Second
	minLifetime     = 10 * time.Millisecond

	// waitInterval is how often a waiter looks. Polling costs only while a lock is contended, where a
	// message on release would cost every load.
	waitInterval = 2 * time.Millisecond
)

// A Locker is a [lock.Locker] on Redis.
type Locker struct {
	lifetime time.Duration
	nodes    []*redisx.Client
}

// New returns a Locker whose locks are renewed every third of lifetime, and so outlast a dead holder by
// at most that long. Zero means one second. With several nodes, a lock needs a majority of them. Each
// client must have ContextTimeoutEnabled set, and stays the caller's to close.
func New(lifetime time.Duration, nodes ...redis.UniversalClient) (*Locker, error) {
	l := &Locker{lifetime: cmp.Or(lifetime, defaultLifetime)}
	if l.lifetime < minLifetime {
		return nil, fmt.Errorf("redislock: the lifetime is %v; it must be at least %v", lifetime, minLifetime)
	}
	if len(nodes) == 0 {
		return nil, errors.New("redislock: no Redis client given")
	}
	for _, node := range nodes {
		client, err := redisx.New(node, slog.New(slog.DiscardHandler))
		if err != nil {
			return nil, fmt.Errorf("redislock: %w", err)
		}
		l.nodes = append(l.nodes, client)
	}
	return l, nil
}

// TryLock implements [lock.Locker]. One redsync mutex stands for the whole batch.
func (l *Locker) TryLock(ctx context.Context, names []string) (lock.Lease, error) {
	claims := newClaims(l.nodes, names)
	mutex := redsync.New(claims.pools()...).NewMutex("batch", redsync.WithExpiry(l.lifetime), redsync.WithTimeoutFactor(1))
	if err := mutex.TryLockContext(ctx); err != nil {
		return lock.Lease{}, fmt.Errorf("redislock: %w", err)
	}
	return lock.Lease{Busy: claims.busy(l.quorum()), Release: l.keep(context.WithoutCancel(ctx), mutex)}, nil
}

// keep renews mutex until the function that it returns releases it. Both may fail unheeded: a lock that
// is lost costs a duplicate query, and one that is left behind expires.
func (l *Locker) keep(ctx context.Context, mutex *redsync.Mutex) (release func()) {
	var (
		mu       sync.Mutex
		renewal  *time.Timer
		released bool
	)
	mu.Lock()
	defer mu.Unlock()
	renewal = time.AfterFunc(l.lifetime/3, func() {
		mu.Lock()
		defer mu.Unlock()
		if !released {
			renewal.Reset(l.lifetime / 3)
			_, _ = mutex.ExtendContext(ctx)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		released = true
		renewal.Stop()
		_, _ = mutex.UnlockContext(ctx)
	}
}

// Wait implements [lock.Locker].
func (l *Locker) Wait(ctx context.Context, names []string) error {
	for names = slices.Clone(names); len(names) > 0; {
		if err := clock.Sleep(ctx, waitInterval); err != nil {
			return err
		}
		var err error
		if names, err = l.stillHeld(ctx, names); err != nil {
			return fmt.Errorf("redislock: %w", err)
		}
	}
	return nil
}

// stillHeld keeps the names that a majority could not grant now.
func (l *Locker) stillHeld(ctx context.Context, names []string) ([]string, error) {
	var failures []error
	free := make([]int, len(names))
	for _, node := range l.nodes {
		owners, err := node.Get(ctx, names)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		for i, owner := range owners {
			if owner == "" {
				free[i]++
			}
		}
	}
	if len(l.nodes)-len(failures) < l.quorum() {
		return nil, errors.Join(failures...)
	}
	held := names[:0]
	for i, name := range names {
		if free[i] < l.quorum() {
			held = append(held, name)
		}
	}
	return held, nil
}

func (l *Locker) quorum() int { return len(l.nodes)/2 + 1 }

// Close stops the Locker's goroutines. Release every lease first.
func (l *Locker) Close() error {
	for _, node := range l.nodes {
		node.Close()
	}
	return nil
}
