package cachex_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
)

const shortTTL = 4 * time.Second

func withShortTTL(s *settings) { s.TTL, s.TTLJitter = shortTTL, cachex.Off }

func (f *fleet) awaitRenewal(key string) {
	f.t.Helper()
	old := f.stored(key)
	eventually(f.t, key+" is renewed", func() bool {
		current := f.redis.Client.Get(f.t.Context(), key).Val()
		require.NotEmpty(f.t, current, "%s expired", key)
		return current != old
	})
}

func TestAnEntryThatIsReadIsRefreshedByOneInstanceAndOthersExpire(t *testing.T) {
	f := newFleet(t, 2)
	a, b := f.start(withShortTTL), f.start(withShortTTL, withoutMemory)
	a.getAll(span(1, 2))
	f.stored("Item:2")

	assert.Equal(t, 1, f.queriesDuring(func() {
		a.requireAnswer(1, "v1", cachex.FromMemory)
		b.requireAnswer(1, "v1", cachex.FromRedis)
		f.awaitRenewal("Item:1")
		eventually(t, "both expire, now that nobody reads them", func() bool {
			return f.redis.Client.Exists(t.Context(), "Item:1", "Item:2").Val() == 0
		})
	}))
	a.requireAnswer(1, "v1", cachex.FromDatabase)
}

func TestWarmLoadsEveryRowAndKeepsRenewingThem(t *testing.T) {
	f := newFleet(t, 1500)
	a := f.start(func(s *settings) { s.TTL = shortTTL })

	var progress []int
	require.NoError(t, a.Warm(t.Context(), func(done int) { progress = append(progress, done) }))
	assert.Equal(t, []int{1000, 1500}, progress)
	assert.EqualValues(t, 1500, a.Stats().Rows)

	eventually(t, "every row is loaded twice more, unread", func() bool { return a.Stats().Rows >= 3*1500 })
	a.getAll(span(1, 1500))
	assert.Zero(t, a.Stats().Answers.Database)
}

func TestWarmReportsAFailedScan(t *testing.T) {
	a := newFleet(t, 1).start()
	fail := func(context.Context) error { return assert.AnError }
	a.afterScan.Store(&fail)
	assert.ErrorIs(t, a.Warm(t.Context(), nil), assert.AnError)
}
