package cachex

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/personsvc/personsvc/cachex/internal/changelog"
)

// Invalidate returns once no instance can serve a value from before a change that has been committed and
// logged, by a trigger or by [Cache.Record]. Call it after every write and before acknowledging it, even if
// the write seemed to fail: its reply may be all that was lost. The keys are also deleted from Redis.
//
// It runs to its end even if ctx is cancelled. That takes a few milliseconds, or one Freshness while a peer
// or Redis is down. It fails only if the database does, with [ErrUnavailable]: the write stands, and shows
// everywhere once the database is back.
func (c *Cache[K, V]) Invalidate(ctx context.Context, keys ...K) error {
	defer c.tidy(keys)()
	ctx = context.WithoutCancel(ctx)
	return unavailable(ctx, c.log.Barrier(ctx))
}

// An Execer is the transaction of a write, such as a [*sql.Tx].
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Record logs in tx that it inserts, updates or deletes the rows with these keys. It takes the place of
// triggers; see [Config.NoTriggers]. More than 1,000 keys are logged as a reset.
func (c *Cache[K, V]) Record(ctx context.Context, tx Execer, keys ...K) error {
	texts, err := c.loggable(keys)
	if err != nil {
		return err
	}
	return c.topic.Record(ctx, tx, texts)
}

// Evict voids the keys' entries on every instance, for a change that was not logged.
func (c *Cache[K, V]) Evict(ctx context.Context, keys ...K) error {
	texts, err := c.loggable(keys)
	if err != nil {
		return err
	}
	if err := c.topic.AppendChanges(ctx, texts); err != nil {
		return unavailable(ctx, err)
	}
	return c.Invalidate(ctx, keys...)
}

// Reset voids every entry, and the filter, on every instance. Call it after a TRUNCATE or a restore.
func (c *Cache[K, V]) Reset(ctx context.Context) error {
	if err := c.topic.Append(ctx, changelog.Reset); err != nil {
		return unavailable(ctx, err)
	}
	return c.Invalidate(ctx)
}

func (c *Cache[K, V]) loggable(keys []K) ([]string, error) {
	texts := make([]string, len(keys))
	for i, key := range keys {
		if texts[i] = c.keyText(key); len(texts[i]) > changelog.MaxKeyBytes {
			return nil, fmt.Errorf("cachex: a key has %d bytes; the limit is %d", len(texts[i]), changelog.MaxKeyBytes)
		}
	}
	return texts, nil
}
