// Package lock defines the distributed lock that lets one instance load a key while the others wait.
//
// The lock only saves queries. A cache that cannot reach its lock service, or whose lock is lost
// halfway, loads the key anyway and still answers correctly. The back ends are the packages
// redislock, zklock and mysqllock.
package lock

import "context"

// A Locker hands out named locks, a batch at a time. It is safe for concurrent use. Names are any
// bytes, compared exactly, and are distinct within one call.
type Locker interface {
	// TryLock takes each name that is free, and waits for none. The locks outlive ctx: they last until
	// Release, or until shortly after this process dies or freezes. After an error nothing is held.
	// When the lock service is down or silent, TryLock fails within a fraction of a second.
	TryLock(ctx context.Context, names []string) (Lease, error)

	// Wait returns nil within a few milliseconds of having seen each name free, and an error if ctx ends
	// or the lock service fails first. It leaves nothing locked.
	Wait(ctx context.Context, names []string) error
}

// A Lease is the outcome of one TryLock.
type Lease struct {
	// Busy tells, for each name in order, that somebody else holds it.
	Busy []bool
	// Release frees the names that this lease still holds, and never another owner's. Call it once.
	Release func()
}

// None is the Locker that finds every name free, so that each instance loads for itself.
type None struct{}

// TryLock grants every name.
func (None) TryLock(_ context.Context, names []string) (Lease, error) {
	return Lease{Busy: make([]bool, len(names)), Release: func() {}}, nil
}

// Wait returns at once.
func (None) Wait(context.Context, []string) error { return nil }
