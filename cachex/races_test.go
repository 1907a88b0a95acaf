package cachex_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
	"github.com/personsvc/personsvc/internal/testenv"
)

func TestAnAcknowledgedWriteShowsOnEveryInstance(t *testing.T) {
	f := newFleet(t, 1)
	requireWritesShow(f, f.start(), f.start())
}

func requireWritesShow(f *fleet, writer, reader *instance) {
	for version := range 20 {
		reader.get(1)
		f.rename(1, strconv.Itoa(version))
		writer.invalidate(1)
		require.Equal(f.t, strconv.Itoa(version), reader.get(1))
	}
}

// The load reads v1; the write commits v2, deletes the key and is acknowledged; the load stores v1.
func TestASlowLoadWritesTheOldRowBack(t *testing.T) {
	f := newFleet(t, 1)
	slow, writer, reader := f.start(), f.start(), f.start()
	gate := closeGate(&slow.afterLoad)

	read := slow.getLater(1)
	gate.awaitArrival()
	f.rename(1, "v2")
	writer.invalidate(1)
	gate.open()
	require.Equal(t, "v1", read())
	require.Contains(t, f.stored("Item:1"), `"v1"`)

	assert.Equal(t, "v2", reader.get(1))
	assert.Equal(t, "v2", slow.get(1))
}

// The load reads v1; the write of v2 is acknowledged; a new reader joins the load; the load ends.
func TestAReaderJoinsALoadFromBeforeTheWrite(t *testing.T) {
	f := newFleet(t, 1)
	a, writer := f.start(), f.start()
	gate := closeGate(&a.afterLoad)

	early := a.getLater(1)
	gate.awaitArrival()
	f.rename(1, "v2")
	writer.invalidate(1)
	late := a.getLater(1)
	eventually(t, "the late reader joins", func() bool { return a.Stats().Joined == 1 })
	gate.open()

	assert.Equal(t, "v1", early())
	assert.Equal(t, "v2", late())
}

// The first writer begins first but commits last, after the second has been acknowledged.
func TestWritersCommitOutOfOrder(t *testing.T) {
	f := newFleet(t, 2)
	a, b := f.start(), f.start()

	first, err := f.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = first.ExecContext(t.Context(), "UPDATE item SET name = 'first' WHERE id = 1")
	require.NoError(t, err)
	f.rename(2, "second")
	a.invalidate(2)
	require.Equal(t, map[int64]string{1: "v1", 2: "second"}, b.getAll(span(1, 2)))

	require.NoError(t, first.Commit())
	a.invalidate(1)
	assert.Equal(t, "first", b.get(1))
}

// Two writers of one row invalidate in the opposite order to their commits.
func TestWritersFinishOutOfOrder(t *testing.T) {
	f := newFleet(t, 1)
	a, b := f.start(), f.start()

	f.rename(1, "from a")
	require.Equal(t, "from a", a.get(1))
	f.rename(1, "from b")
	b.invalidate(1)
	require.Equal(t, "from b", a.get(1))
	a.invalidate(1)
	assert.Equal(t, []string{"from b", "from b"}, []string{a.get(1), b.get(1)})
}

// The load finds no row; the row is created and acknowledged; the load stores its null marker.
func TestANullMarkerRacesACreate(t *testing.T) {
	f := newFleet(t, 0)
	slow, writer := f.start(withoutFilter), f.start(withoutFilter)
	gate := closeGate(&slow.afterLoad)

	read := slow.getLater(1)
	gate.awaitArrival()
	f.insert(1, 1)
	writer.invalidate(1)
	gate.open()
	require.Equal(t, absent, read())
	require.Contains(t, f.stored("Item:1"), "absent")

	assert.Equal(t, "v1", writer.get(1))
	assert.Equal(t, "v1", slow.get(1))
}

// The scan misses a row; the row is created and acknowledged; the scanned filter goes live.
func TestAFilterRebuildRacesACreate(t *testing.T) {
	f := newFleet(t, 1)
	a := f.start()
	gate := closeGate(&a.afterScan)

	var rebuild sync.WaitGroup
	rebuild.Go(func() {
		_, err := a.RebuildFilter(t.Context())
		assert.NoError(t, err)
	})
	gate.awaitArrival()
	a.requireAnswer(3, absent, cachex.FromFilter) // the old filter still serves
	f.insert(2, 2)
	a.invalidate(2)
	gate.open()
	rebuild.Wait()

	assert.Equal(t, "v1", a.get(2))
	assert.Equal(t, "v1", f.start().get(2), "the snapshot has it too")
}

// The writer commits and dies, so nobody deletes the key or waits for the peers.
func TestAWriterDiesBeforeInvalidating(t *testing.T) {
	f := newFleet(t, 1)
	network := testenv.Proxy(t, f.Addr)
	writer, survivor := f.start(func(s *settings) { s.dsn = f.Via(network.Addr).DSN }), f.start()
	writer.get(1)
	f.stored("Item:1")
	survivor.get(1)

	network.Cut()
	f.rename(1, "v2")
	time.Sleep(window)
	assert.Equal(t, "v2", survivor.get(1))
}

func TestInvalidateFinishesForACallerWhoHasHungUp(t *testing.T) {
	f := newFleet(t, 1)
	a, b := f.start(), f.start()
	b.get(1)
	f.stored("Item:1")

	ctx, hangUp := context.WithCancel(t.Context())
	f.rename(1, "v2")
	hangUp()
	require.NoError(t, a.Invalidate(ctx, 1))
	assert.Zero(t, f.redis.Client.Exists(t.Context(), "Item:1").Val())
	assert.Equal(t, "v2", b.get(1))
}

// Every load is overtaken by an acknowledged write, so no entry is ever current by the time it lands.
func TestAKeyThatIsAlwaysBeingWrittenIsReadWithOneLoad(t *testing.T) {
	f := newFleet(t, 1)
	reader, writer := f.start(), f.start()
	var version atomic.Int64
	overtake := func(ctx context.Context) error {
		f.rename(1, strconv.FormatInt(version.Add(1), 10))
		return writer.Invalidate(ctx, 1)
	}
	reader.afterLoad.Store(&overtake)

	reader.get(1)
	for range 10 {
		latest := strconv.FormatInt(version.Load(), 10)
		require.Equal(t, latest, reader.get(1))
	}
	assert.EqualValues(t, 11, reader.Stats().Queries)
}

func TestWritesToSomeKeysLeaveTheOthersCached(t *testing.T) {
	f := newFleet(t, 1500)
	a := f.start()
	quiet := span(501, 1500)
	a.getAll(quiet)
	f.stored("Item:1500")
	for round := range 20 {
		f.Exec("UPDATE item SET name = ? WHERE id <= 500", round)
		a.invalidate()
	}
	a.settle()

	late := f.start() // it judges the entries in Redis by the log that it replayed
	assert.Zero(t, f.queriesDuring(func() {
		a.getAll(quiet)
		late.getAll(quiet)
	}))
	assert.EqualValues(t, 1000, a.Stats().Answers.Memory)
	assert.EqualValues(t, 1000, late.Stats().Answers.Redis)
}

func TestConcurrentWritersShareRounds(t *testing.T) {
	f := newFleet(t, 64)
	a, b := f.start(), f.start()
	b.getAll(span(1, 64))

	var writers sync.WaitGroup
	for _, id := range span(1, 64) {
		writers.Go(func() {
			f.rename(id, "v2")
			assert.NoError(t, []*instance{a, b}[id%2].Invalidate(t.Context(), id))
			assert.Equal(t, []string{"v2", "v2"}, []string{a.get(id), b.get(id)})
		})
	}
	writers.Wait()
	assert.Less(t, f.count("SELECT COUNT(*) FROM cachex_log WHERE entries > 0"), 64)
}
