// Package mysqllock is a lock.Locker on the named locks of MySQL and MariaDB (GET_LOCK), for
// deployments that have no other shared service.
//
// A Locker uses one connection, however many names it holds or waits for. The server frees its locks
// when that connection closes or stays silent for two seconds. Names are local to the connection's
// database, and need no privilege.
package mysqllock

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/personsvc/personsvc/cachex/lock"
)

// Lifetime is how long the locks of a frozen or cut-off process last.
const Lifetime = 2 * time.Second

const (
	timeout = 500 * time.Millisecond // for one exchange with the server
	rest    = 500 * time.Millisecond // after a failure, calls fail at once for this long

	// Waiters poll, because blocking in GET_LOCK would take a connection for each of them.
	pollEvery = 4 * time.Millisecond
)

var errClosed = errors.New("mysqllock: closed")

// A Locker hands out locks until it is closed.
type Locker struct {
	db        *sql.DB
	alive     context.Context //nolint:containedctx // the Locker's own life, not a caller's
	stop      context.CancelFunc
	heartbeat sync.WaitGroup

	mu       sync.Mutex
	session  *session // nil until needed, and after a failure
	failure  error
	failedAt time.Time
}

// New returns a Locker that keeps one connection from db. The connection must lead
// to the primary, and not through a proxy that shares sessions between clients.
func New(db *sql.DB) *Locker {
	l := &Locker{db: db}
	l.alive, l.stop = context.WithCancel(context.Background())
	l.heartbeat.Go(l.keepAlive)
	return l
}

// TryLock implements lock.Locker.
func (l *Locker) TryLock(ctx context.Context, names []string) (lock.Lease, error) {
	if err := ctx.Err(); err != nil {
		return lock.Lease{}, err
	}
	var lease lock.Lease
	err := l.use(func(ctx context.Context, s *session) error {
		taken, err := s.take(ctx, names)
		if err != nil {
			return err
		}
		var held []string
		for i, name := range names {
			lease.Busy = append(lease.Busy, !taken[i])
			if taken[i] {
				held = append(held, name)
			}
		}
		lease.Release = func() { l.release(s, held) }
		return nil
	})
	return lease, err
}

func (l *Locker) release(owner *session, names []string) {
	// A failure ends the session, which frees the names just as well.
	_ = l.use(func(ctx context.Context, s *session) error {
		if s != owner {
			return nil
		}
		return s.release(ctx, names)
	})
}

// Wait implements lock.Locker.
func (l *Locker) Wait(ctx context.Context, names []string) error {
	for len(names) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		var err error
		if names, err = l.inUse(names); err != nil || len(names) == 0 {
			return err
		}
		// Names that were taken together are freed together, so watching one is enough for a while.
		if err := l.poll(ctx, names[0]); err != nil {
			return err
		}
		names = names[1:]
	}
	return nil
}

func (l *Locker) poll(ctx context.Context, name string) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
		if busy, err := l.inUse([]string{name}); err != nil || len(busy) == 0 {
			return err
		}
	}
}

func (l *Locker) inUse(names []string) (busy []string, err error) {
	err = l.use(func(ctx context.Context, s *session) error {
		free, err := s.free(ctx, names)
		for i, isFree := range free {
			if !isFree {
				busy = append(busy, names[i])
			}
		}
		return err
	})
	return busy, err
}

// Close frees every lock and gives up the connection. It leaves db open.
func (l *Locker) Close() error {
	l.stop()
	l.heartbeat.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endSession()
	return nil
}

// use runs one exchange on the session, opening it if need be. The exchange never runs on a caller's
// context: the driver closes the connection when that ends, and every other caller's locks would go.
func (l *Locker) use(exchange func(context.Context, *session) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.alive.Err() != nil {
		return errClosed
	}
	if time.Since(l.failedAt) < rest {
		return l.failure
	}
	ctx, cancel := context.WithTimeout(l.alive, timeout)
	defer cancel()
	if l.session == nil {
		l.session, err = openSession(ctx, l.db)
	}
	if err == nil {
		err = exchange(ctx, l.session)
	}
	if err == nil {
		return nil
	}
	l.endSession() // what it holds is no longer known
	// The cause is not wrapped, so that our deadline cannot be mistaken for the caller's.
	l.failure, l.failedAt = fmt.Errorf("mysqllock: %s", err.Error()), time.Now()
	return l.failure
}

func (l *Locker) endSession() {
	if l.session != nil {
		l.session.close()
		l.session = nil
	}
}

func (l *Locker) keepAlive() {
	for {
		select {
		case <-l.alive.Done():
			return
		case <-time.After(Lifetime / 3):
			_ = l.use(func(ctx context.Context, s *session) error { return s.conn.PingContext(ctx) })
		}
	}
}
