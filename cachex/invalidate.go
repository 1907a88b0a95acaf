package cachex

import (
	"context"
	"fmt"

	"github.com/personsvc/personsvc/cachex/internal/change"
	"github.com/personsvc/personsvc/cachex/internal/changelog"
	"github.com/personsvc/personsvc/cachex/internal/store"
)

// Invalidate voids the keys on every instance, whatever did or did not change, and then is [Cache.Sync]. Call it
// after every write and before acknowledging it, even if the write seemed to fail: its reply may be all that
// was lost.
//
// It runs to its end even if ctx is cancelled. That takes a few milliseconds, or one Freshness while a peer
// or Redis is down. It fails only if the database does, with [ErrUnavailable]: the write stands, and shows
// everywhere once the database is back.
func (c *Cache[K, V]) Invalidate(ctx context.Context, keys ...K) error {
	changes, err := c.changesOf(keys)
	if err != nil {
		return err
	}
	return c.void(ctx, changes, keys)
}

// Sync returns once no instance can serve a value from before a change that has been committed, in a source
// or with [Cache.Record]. It saves the commit that [Cache.Invalidate] needs for its keys. The keys given here
// are only deleted from Redis, to free its memory.
func (c *Cache[K, V]) Sync(ctx context.Context, keys ...K) error { return c.void(ctx, nil, keys) }

// Evict is [Cache.Invalidate].
func (c *Cache[K, V]) Evict(ctx context.Context, keys ...K) error { return c.Invalidate(ctx, keys...) }

// Reset voids every entry, and the filter, on every instance. Call it after a change that was kept out of
// the binary log.
func (c *Cache[K, V]) Reset(ctx context.Context) error {
	return c.void(ctx, change.Batch{{Topic: c.config.Name, Kind: change.Reset}}, nil)
}

func (c *Cache[K, V]) void(ctx context.Context, changes change.Batch, keys []K) error {
	defer c.tidy(keys)()
	ctx = context.WithoutCancel(ctx)
	err := c.log.Post(ctx, changes)
	if err == nil {
		err = c.log.Barrier()
	}
	return unavailable(ctx, err)
}

// An Execer is the transaction of a write, such as a *sql.Tx.
type Execer = store.Execer

// Record logs in tx that it inserts, updates or deletes the rows with these keys. See [Config.NoTriggers].
func (c *Cache[K, V]) Record(ctx context.Context, tx Execer, keys ...K) error {
	changes, err := c.changesOf(keys)
	if err != nil {
		return err
	}
	return store.Post(ctx, tx, changes)
}

// RecordBulk logs in tx that it may change any row of the cache called name. It needs no [Log], so it suits a
// bulk loader. It resets a cache with [Config.NoTriggers], and leaves alone one that sees the rows by itself.
func RecordBulk(ctx context.Context, tx Execer, name string) error {
	return store.Post(ctx, tx, change.Batch{{Topic: changelog.Unwatched(name), Kind: change.Reset}})
}

func (c *Cache[K, V]) changesOf(keys []K) (change.Batch, error) {
	if len(keys) > change.MaxPending {
		return change.Batch{{Topic: c.config.Name, Kind: change.Reset}}, nil
	}
	changes := make(change.Batch, len(keys))
	for i, key := range keys {
		text := c.keyText(key)
		if len(text) > change.MaxKeyBytes {
			return nil, fmt.Errorf("cachex: a key has %d bytes; the limit is %d", len(text), change.MaxKeyBytes)
		}
		changes[i] = change.Change{Topic: c.config.Name, Key: text}
	}
	return changes, nil
}
