// Package naive holds the textbook caches that the lab runs before personsvc. Each is
// plain cache-aside with one idea added.
package naive

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/personsvc/personsvc/bench/internal/peer"
)

// Aside is plain cache-aside: look in Redis, else query and write back. A write updates
// the row, then deletes the key.
type Aside struct {
	peer.Settings
	Client *redis.Client

	// Jitter lengthens each TTL by a random share, up to this one.
	Jitter float64
	// NullMarkers caches "no such person" as an empty value.
	NullMarkers bool

	misses atomic.Uint64
}

// Misses counts the reads that waited for the database.
func (a *Aside) Misses() uint64 { return a.misses.Load() }

// Get implements peer.Store.
func (a *Aside) Get(ctx context.Context, id int64) ([]byte, error) {
	body, err := a.lookup(ctx, id)
	if errors.Is(err, redis.Nil) {
		a.misses.Add(1)
		return a.load(ctx, id)
	}
	return body, err
}

// Put implements peer.Store.
func (a *Aside) Put(ctx context.Context, p peer.Person) error {
	if err := a.Table.Put(ctx, p); err != nil {
		return err
	}
	return a.forget(ctx, p.ID)
}

// lookup returns redis.Nil on a miss.
func (a *Aside) lookup(ctx context.Context, id int64) ([]byte, error) {
	body, err := a.Client.Get(ctx, a.Key(id)).Bytes()
	if err == nil && len(body) == 0 {
		return nil, peer.ErrNotFound
	}
	return body, err
}

func (a *Aside) load(ctx context.Context, id int64) ([]byte, error) {
	body, err := a.Table.Get(ctx, id)
	if errors.Is(err, peer.ErrNotFound) && a.NullMarkers {
		return nil, errors.Join(err, a.Client.Set(ctx, a.Key(id), "", a.NullTTL).Err())
	}
	if err != nil {
		return nil, err
	}
	ttl := time.Duration(float64(a.TTL) * (1 + a.Jitter*rand.Float64()))
	return body, a.Client.Set(ctx, a.Key(id), body, ttl).Err()
}

func (a *Aside) forget(ctx context.Context, id int64) error {
	return a.Client.Del(ctx, a.Key(id)).Err()
}
