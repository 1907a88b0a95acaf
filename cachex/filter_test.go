package cachex_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
)

func TestANewInstanceTakesTheSnapshotAndCatchesUpWithoutAScan(t *testing.T) {
	f := newFleet(t, 100)
	a := f.start()
	f.insert(101, 110)
	a.invalidate()

	var b *instance
	assert.Zero(t, f.queriesDuring(func() { b = f.start() }))
	assert.Len(t, b.getAll(span(1, 120)), 110)
}

func TestASnapshotThatWillNotDoIsReplacedByAScan(t *testing.T) {
	for name, spoil := range map[string]func(*fleet, *instance){
		"corrupt": func(f *fleet, _ *instance) {
			require.NoError(f.t, f.redis.Client.SetRange(f.t.Context(), "item-filter", 200, string(make([]byte, 5000))).Err())
		},
		"from before a reset": func(f *fleet, a *instance) {
			stop(a)
			f.Exec("ALTER TABLE item ADD extra INT; INSERT INTO item (id, name) VALUES (101, 'v1')")
		},
		"from before a prune": func(f *fleet, a *instance) {
			f.insert(101, 110)
			a.settle()
			a.settle()
			f.prune()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 100)
			spoil(f, f.start())
			assert.Len(t, f.start().getAll(span(1, 2000)), f.count("SELECT COUNT(*) FROM item"))
		})
	}
}

func TestRebuildDropsDeletedKeysEverywhereWithOneScan(t *testing.T) {
	f := newFleet(t, 1000)
	a, b := f.start(), f.start()
	f.Exec("DELETE FROM item WHERE id > 100")

	assert.Equal(t, 1, f.queriesDuring(func() {
		stats, err := a.RebuildFilter(t.Context())
		require.NoError(t, err)
		assert.InEpsilon(t, 100, stats.Count, 0.05)
		eventually(t, "the peer follows", func() bool { return b.Stats().Filter.Count == stats.Count })
	}))
}

func TestTheFilterRebuildsItself(t *testing.T) {
	small := func(s *settings) { s.FilterCapacity = 500 }
	t.Run("larger, when the table outgrows it", func(t *testing.T) {
		f := newFleet(t, 100)
		a := f.start(small)
		f.insert(101, 1000)
		eventually(t, "it grows", func() bool { return a.Stats().Filter.Capacity == 2000 })
		assert.Less(t, a.Stats().Filter.ErrorRate, 0.03)
		assert.Len(t, a.getAll(span(1, 1000)), 1000)
	})
	t.Run("as it was, when deleted keys fill it", func(t *testing.T) {
		f := newFleet(t, 400)
		a := f.start(small)
		f.Exec("UPDATE item SET id = id + 1000")
		a.invalidate()
		eventually(t, "it is rebuilt", func() bool { return a.Stats().Filter.Count < 450 })
		assert.EqualValues(t, 500, a.Stats().Filter.Capacity)
	})
}

func TestEveryKeyGetsThroughUntilTheFilterIsReady(t *testing.T) {
	f := newFleet(t, 1)
	a := f.start()
	gate := closeGate(&a.afterScan)
	require.NoError(t, a.Reset(t.Context()))
	gate.awaitArrival()

	a.requireAnswer(2, absent, cachex.FromDatabase)
	gate.open()
	a.awaitFilter()
	a.requireAnswer(3, absent, cachex.FromFilter)

	_, err := f.start(withoutFilter).Filter(t.Context())
	assert.ErrorIs(t, err, cachex.ErrNoFilter)
}

func TestARowThatWasAddedUnloggedIsHiddenForAnHourAtMost(t *testing.T) {
	f := newFleet(t, 1)
	stop(f.start())
	f.unlogged("INSERT INTO item VALUES (2, 'v1')")
	before := f.start()
	before.requireAnswer(2, absent, cachex.FromFilter)
	stop(before)

	snapshot := []byte(f.stored("item-filter"))
	header, bits, _ := bytes.Cut(snapshot[:len(snapshot)-crc32.Size], []byte("\n"))
	header = regexp.MustCompile(`"scanned":"[^"]+"`).ReplaceAll(header, []byte(`"scanned":"`+time.Now().Add(-time.Hour).Format(time.RFC3339)+`"`))
	snapshot = append(append(header, '\n'), bits...)
	snapshot = binary.BigEndian.AppendUint32(snapshot, crc32.ChecksumIEEE(snapshot))
	require.NoError(t, f.redis.Client.Set(t.Context(), "item-filter", snapshot, 0).Err())
	f.start().requireAnswer(2, "v1", cachex.FromDatabase)
}
