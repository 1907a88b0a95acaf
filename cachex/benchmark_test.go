package cachex_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
	"github.com/personsvc/personsvc/internal/testenv"
)

const hotKeys = 10_000

func hotCache(t testing.TB) *cachex.Cache[int64, int64] {
	cache, err := cachex.New(t.Context(), cachex.Config[int64, int64]{
		Name: "Square", Log: sqliteShop(t).openLog(), NoTriggers: true,
		Load: func(_ context.Context, keys []int64) (map[int64]int64, error) {
			squares := map[int64]int64{}
			for _, key := range keys {
				squares[key] = key * key
			}
			return squares, nil
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = cache.Close() })
	for range 2 {
		_, err = cache.GetMany(t.Context(), span(0, hotKeys-1))
		require.NoError(t, err)
	}
	return cache
}

func TestAMemoryHitDoesNotAllocate(t *testing.T) {
	cache, ctx := hotCache(t), t.Context()
	assert.Zero(t, testing.AllocsPerRun(10_000, func() { _, _ = cache.Get(ctx, 7777) }))
}

func BenchmarkGetFromMemory(b *testing.B) {
	cache, ctx := hotCache(b), b.Context()
	for i := int64(0); b.Loop(); i++ {
		_, _ = cache.Get(ctx, i%hotKeys)
	}
}

func BenchmarkGetFromMemoryInParallel(b *testing.B) {
	cache, ctx := hotCache(b), b.Context()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := int64(0); pb.Next(); i++ {
			_, _ = cache.Get(ctx, i%hotKeys)
		}
	})
}

// It times from a commit until two instances both show it, beside a transaction that stays open.
func BenchmarkPlainSQLShows(b *testing.B) {
	f := fleetOn(b, testenv.Redis(b), 2)
	instances := []*instance{f.start(), f.start()}
	open, err := f.DB.BeginTx(b.Context(), nil)
	require.NoError(b, err)
	defer func() { _ = open.Rollback() }()
	_, err = open.ExecContext(b.Context(), "UPDATE item SET name = 'uncommitted' WHERE id = 2")
	require.NoError(b, err)

	var total, worst time.Duration
	for version := 0; b.Loop(); version++ {
		time.Sleep(rand.N(100 * time.Millisecond)) // to fall anywhere between two polls
		name := strconv.Itoa(version)
		f.rename(1, name)
		committed := time.Now()
		for _, in := range instances {
			eventually(b, "the change shows", func() bool { return in.get(1) == name })
		}
		took := time.Since(committed)
		total, worst = total+took, max(worst, took)
	}
	b.ReportMetric(float64(total)/float64(b.N), "ns/op")
	b.ReportMetric(float64(worst), "worst-ns")
}
