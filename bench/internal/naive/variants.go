package naive

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/personsvc/personsvc/bench/internal/peer"
)

// GlobalLock lets one read at a time through the process, whatever its key.
type GlobalLock struct {
	*Aside
	mu sync.Mutex
}

// Get implements peer.Store.
func (g *GlobalLock) Get(ctx context.Context, id int64) ([]byte, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.Aside.Get(ctx, id)
}

// LocalLock locks only after a miss, by key, and then looks in Redis again.
type LocalLock struct {
	*Aside
	stripes [1024]sync.Mutex
}

// Get implements peer.Store.
func (l *LocalLock) Get(ctx context.Context, id int64) ([]byte, error) {
	if body, err := l.lookup(ctx, id); !errors.Is(err, redis.Nil) {
		return body, err
	}
	mu := &l.stripes[uint64(id)%uint64(len(l.stripes))]
	mu.Lock()
	defer mu.Unlock()
	return l.Aside.Get(ctx, id)
}

// DeleteFirst deletes the key, then updates the row.
type DeleteFirst struct{ *Aside }

// Put implements peer.Store.
func (d DeleteFirst) Put(ctx context.Context, p peer.Person) error {
	if err := d.forget(ctx, p.ID); err != nil {
		return err
	}
	return d.Table.Put(ctx, p)
}

// SecondDelete is how long after a write DoubleDelete deletes the key again.
const SecondDelete = 50 * time.Millisecond

// DoubleDelete deletes the key after the update, and again a little later.
type DoubleDelete struct{ *Aside }

// Put implements peer.Store.
func (d DoubleDelete) Put(ctx context.Context, p peer.Person) error {
	defer time.AfterFunc(SecondDelete, func() {
		if err := d.forget(context.Background(), p.ID); err != nil {
			slog.Error("second delete", "error", err)
		}
	})
	return d.Aside.Put(ctx, p)
}

// Renew reloads ids 1 to n in turn, once each period, until ctx ends. It is the companion
// of an Aside whose keys never expire.
func (a *Aside) Renew(ctx context.Context, n int64, period time.Duration) error {
	pace := time.NewTicker(period / time.Duration(n))
	defer pace.Stop()
	for id := int64(1); ; id = id%n + 1 {
		select {
		case <-ctx.Done():
			return nil
		case <-pace.C:
		}
		if _, err := a.load(ctx, id); err != nil && ctx.Err() == nil {
			return err
		}
	}
}
