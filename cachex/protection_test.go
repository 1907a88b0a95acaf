package cachex_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
)

func TestBreakdownCostsOneQuery(t *testing.T) {
	const lockLifetime = time.Second // the default
	for name, queryTime := range map[string]time.Duration{"quick query": 0, "three lock lifetimes": 3 * lockLifetime} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1)
			instances := []*instance{f.start(), f.start(), f.start()}
			var gates []gate
			for _, in := range instances {
				gates = append(gates, closeGate(&in.afterLoad))
			}

			assert.Equal(t, 1, f.queriesDuring(func() {
				var readers sync.WaitGroup
				for i := range 300 {
					readers.Go(func() { assert.Equal(t, "v1", instances[i%3].get(1)) })
				}
				for _, in := range instances {
					eventually(t, "every reader is waiting", func() bool { return in.Stats().Joined == 99 })
				}
				time.Sleep(queryTime)
				for _, gate := range gates {
					gate.open()
				}
				readers.Wait()
			}))
		})
	}
}

func TestPenetrationIsHeldToTheFiltersErrorRate(t *testing.T) {
	const capacity, probes, errorRate = 20_000, 5000, 0.03
	f := newFleet(t, capacity)
	a := f.start(func(s *settings) { s.FilterCapacity = capacity })

	queries := f.queriesDuring(func() {
		for _, id := range span(capacity+1, capacity+probes) {
			require.Equal(t, absent, a.get(id))
		}
	})
	t.Logf("%d of %d absent ids reached the database", queries, probes)
	assert.InDelta(t, errorRate, float64(queries)/probes, 0.006)
	assert.EqualValues(t, queries, a.Stats().FalsePositives)

	stats := a.awaitFilter()
	assert.InDelta(t, errorRate, stats.ErrorRate, 0.003)
	assert.InEpsilon(t, capacity, stats.Count, 0.02)
}

func TestANullMarkerAbsorbsARepeatedAbsentKey(t *testing.T) {
	f := newFleet(t, 0)
	a := f.start(withoutFilter, withoutMemory)

	began := time.Now()
	assert.Equal(t, 1, f.queriesDuring(func() {
		for range 50 {
			require.Equal(t, absent, a.get(404))
		}
	}))
	assert.Contains(t, f.stored("Item:404"), `"absent":true`)
	left := f.redis.Client.PTTL(t.Context(), "Item:404").Val()
	assert.LessOrEqual(t, left, 20*time.Second)
	assert.GreaterOrEqual(t, left, 20*time.Second-time.Since(began)-10*time.Millisecond)
}

func TestNullMarkersCanBeTurnedOff(t *testing.T) {
	f := newFleet(t, 1)
	a := f.start(withoutFilter, func(s *settings) { s.NullTTL = cachex.Off })
	a.getAll([]int64{404, 1})
	f.stored("Item:1")
	assert.Zero(t, f.redis.Client.Exists(t.Context(), "Item:404").Val())
	eventually(t, "the key is loaded again", func() bool { return a.get(404) == absent && a.Stats().Queries > 1 })
}

func TestKeysCachedTogetherExpireApart(t *testing.T) {
	const ttl, keys = 1000 * time.Hour, 1000
	f := newFleet(t, keys)
	f.start(func(s *settings) { s.TTL, s.TTLJitter = ttl, 0.5 }).getAll(span(1, keys))

	var fifths [5]int
	for _, id := range span(1, keys) {
		key := fmt.Sprint("Item:", id)
		f.stored(key)
		left := f.redis.Client.PTTL(t.Context(), key).Val()
		require.True(t, left > ttl-time.Minute && left < ttl*3/2, "%s lives for %v", key, left)
		fifths[(left-ttl)/(ttl/10)]++
	}
	assert.Greater(t, slices.Min(fifths[:]), 120, "keys in each fifth of the range: %v", fifths)
}

func TestPastTheBoundOnLoadsReadsAreRefusedAndCachedOnesServed(t *testing.T) {
	f := newFleet(t, 100)
	a := f.start(withoutFilter, withoutRedis, func(s *settings) { s.MaxLoads = 2 })
	a.get(100)
	gate := closeGate(&a.afterLoad)
	for id := range int64(2) {
		a.getLater(id)
		gate.awaitArrival()
	}

	var queued sync.WaitGroup
	for i := 1; i <= 6; i++ {
		queued.Go(func() { a.getAll(span(i*10_000, i*10_000+9999)) })
	}
	eventually(t, "the queue fills", func() bool { return a.Stats().Queued == 60_000 })
	_, err := a.GetMany(t.Context(), span(100_000, 109_999))
	require.ErrorIs(t, err, cachex.ErrUnavailable)
	a.requireAnswer(100, "v1", cachex.FromMemory)
	assert.EqualValues(t, 1+2, a.Stats().Queries)

	gate.open()
	queued.Wait()
	assert.Equal(t, "v1", a.get(50))
}
