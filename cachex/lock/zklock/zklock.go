// Package zklock is a lock.Locker on ZooKeeper 3.5 or later.
//
// Each claim and each wait is an ephemeral sequential node. The earliest claim on a name holds it,
// and each waiter watches only the node before its own, so a release wakes no herd. All nodes share
// one parent, which lets a whole batch be queued, read and removed in one request each.
package zklock

import (
	"cmp"
	"context"
	"errors"
	"path"
	"time"

	"github.com/personsvc/personsvc/cachex/lock"
)

// recheckEvery bounds how long a waiter trusts its watches: a silent server fires none.
const recheckEvery = 250 * time.Millisecond

// Config says which ZooKeeper to use, and how.
type Config struct {
	// Servers are the ensemble's host:port addresses. Required.
	Servers []string
	// Root is the node that holds the locks. It is created when needed. The default is "/cachex-locks".
	Root string
	// Username and Password, if set, are digest credentials, and only they may touch the nodes.
	Username, Password string
	// SessionTimeout is how long the locks of a dead or frozen process last. The default is 2s. The
	// server grants no less than two of its ticks, which is 4s in the usual configuration.
	SessionTimeout time.Duration
}

// A Locker hands out locks until it is closed.
type Locker struct{ session *session }

// New returns a Locker that connects in the background, and again whenever it has to. An ensemble that has
// lost its data refuses the old client, so that takes a new Locker.
func New(config Config) (*Locker, error) {
	config.Root = cmp.Or(config.Root, "/cachex-locks")
	config.SessionTimeout = cmp.Or(config.SessionTimeout, 2*time.Second)
	switch {
	case len(config.Servers) == 0:
		return nil, errors.New("zklock: no servers")
	case config.Root == "/" || !path.IsAbs(config.Root) || path.Clean(config.Root) != config.Root:
		return nil, errors.New("zklock: the root must be a path such as /cachex-locks")
	case (config.Username == "") != (config.Password == ""):
		return nil, errors.New("zklock: a user name and a password go together")
	case config.SessionTimeout < 0:
		return nil, errors.New("zklock: the session timeout is negative")
	}
	session, err := openSession(config)
	if err != nil {
		return nil, err
	}
	return &Locker{session}, nil
}

// TryLock implements lock.Locker.
func (l *Locker) TryLock(ctx context.Context, names []string) (lock.Lease, error) {
	if len(names) == 0 {
		return lock.Lease{Release: func() {}}, nil
	}
	t, err := l.session.enqueue(ctx, claiming, names)
	if err != nil {
		return lock.Lease{}, err
	}
	blocked, err := t.blocked(ctx)
	if err == nil {
		err = t.withdraw(ctx, func(key string) bool { return blocked[key] != "" })
	}
	if err != nil {
		t.discard()
		return lock.Lease{}, err
	}
	busy := make([]bool, len(names))
	for i, name := range names {
		busy[i] = blocked[keyOf(name)] != ""
	}
	return lock.Lease{Busy: busy, Release: t.release}, nil
}

// Wait implements lock.Locker.
func (l *Locker) Wait(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	t, err := l.session.enqueue(ctx, waiting, names)
	if err != nil {
		return err
	}
	defer t.discard()
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()

	moved, watched := make(chan struct{}, 1), map[string]bool{}
	for {
		blocked, err := t.blocked(ctx)
		if err != nil || len(blocked) == 0 {
			return err
		}
		// Leaving the queues that are done wakes the next waiter in each.
		if err := t.withdraw(ctx, func(key string) bool { return blocked[key] == "" }); err != nil {
			return err
		}
		for _, before := range blocked {
			if !watched[before] {
				watched[before] = true
				l.session.watch(ctx, before, moved)
			}
		}
		select {
		case <-moved:
		case <-time.After(recheckEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close ends the session, which frees every lock.
func (l *Locker) Close() error {
	l.session.close()
	return nil
}
