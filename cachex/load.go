package cachex

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/clock"
)

// maxLockWaits is how often a flight waits for other holders before it loads without the lock. Their
// results keep being too old for it only when the key is written without pause.
const maxLockWaits = 2

// lock returns the flights that may go on: those whose lock it took, or all if the lock service fails.
// The others wait for their holder elsewhere, and take no worker meanwhile.
func (c *Cache[K, V]) lock(flights []*flight[K, V]) (granted []*flight[K, V], unlock func()) {
	lease, err := c.locker.TryLock(c.ctx, c.lockNames(flights))
	if err != nil {
		c.counters.lockErrors.Add(1)
		return flights, func() {}
	}
	var waiting []*flight[K, V]
	granted = flights[:0]
	for i, f := range flights {
		if lease.Busy[i] && f.waits < maxLockWaits && c.topic.Now().Covers(f.since) { // or else no holder's entry would do
			waiting = append(waiting, f)
		} else {
			granted = append(granted, f)
		}
	}
	if len(waiting) > 0 {
		c.counters.lockWaits.Add(uint64(len(waiting)))
		c.goroutines.Go(func() { c.awaitHolders(waiting) })
	}
	return granted, lease.Release
}

// awaitHolders waits for as long as a holder's load can take, and queues again what it did not fill.
func (c *Cache[K, V]) awaitHolders(flights []*flight[K, V]) {
	ctx, cancel := context.WithTimeout(c.ctx, c.config.LoadTimeout)
	defer cancel()
	err := c.locker.Wait(ctx, c.lockNames(flights))
	flights = c.checkRedisAgain(flights)
	for _, f := range flights {
		f.queuedAt = clock.Now()
		if f.waits++; err != nil {
			f.waits = maxLockWaits
		}
	}
	c.enqueue(flights)
}

func (c *Cache[K, V]) lockNames(flights []*flight[K, V]) []string {
	names := make([]string, len(flights))
	for i, f := range flights {
		names[i] = c.lockPrefix + c.textOf(f.ref)
	}
	return names
}

// load answers the flights with one call of Load, and returns them unless it failed.
func (c *Cache[K, V]) load(flights []*flight[K, V]) []*flight[K, V] {
	flights = c.shedLate(flights)
	if len(flights) == 0 {
		return nil
	}
	keys := make([]K, len(flights))
	for i, f := range flights {
		keys[i] = f.key
	}
	began, stamp, unwatched := clock.Now(), c.topic.Now(), c.topic.Unwatched()
	rows, err := c.callLoad(keys)
	if err != nil {
		c.counters.loadErrors.Add(1)
		c.flights.fail(flights, err)
		return nil
	}
	now := time.Now()
	for _, f := range flights {
		value, exists := rows[f.key]
		e := &entry[V]{value: value, absent: !exists, stamp: stamp, hash: f.hash}
		if life := c.lifetime(e.absent); life > 0 && !unwatched {
			e.expireIn(life, now)
			c.remember(f.key, e)
		}
		f.loadBegan = began
		f.land(answer[V]{e, FromDatabase})
	}
	return flights
}

// shedLate refuses the flights that have queued for longer than a load may take.
func (c *Cache[K, V]) shedLate(flights []*flight[K, V]) []*flight[K, V] {
	var late []*flight[K, V]
	timely, now := flights[:0], clock.Now()
	for _, f := range flights {
		if now-f.queuedAt > c.config.LoadTimeout {
			late = append(late, f)
		} else {
			timely = append(timely, f)
		}
	}
	if len(late) > 0 {
		c.counters.shed.Add(uint64(len(late)))
		c.flights.fail(late, errOverloaded)
	}
	return timely
}

// callLoad returns the rows by canonical key, and a panic as an error.
func (c *Cache[K, V]) callLoad(keys []K) (rows map[K]V, err error) {
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.config.LoadTimeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			c.logger.Error("Load panicked", "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic in Load: %v", cause)
		}
	}()
	c.counters.queries.Add(1)
	c.counters.queryKeys.Add(uint64(len(keys)))
	if rows, err = c.config.Load(ctx, keys); err != nil {
		return nil, err
	}
	c.counters.rows.Add(uint64(len(rows)))
	if c.config.Canonical == nil {
		return rows, nil
	}
	canonical := make(map[K]V, len(rows))
	for key, value := range rows {
		canonical[c.config.Canonical(key)] = value
	}
	return canonical, nil
}
