package cachex_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
)

func TestPlainSQLShowsWithinTheWindowBesideAnOpenTransaction(t *testing.T) {
	f := newFleet(t, 4)
	instances := []*instance{f.start(), f.start()}
	open, err := f.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	defer func() { _ = open.Rollback() }()
	_, err = open.ExecContext(t.Context(), "UPDATE item SET name = 'uncommitted' WHERE id = 4")
	require.NoError(t, err)
	for _, in := range instances {
		in.getAll(span(1, 6))
	}

	f.Exec("UPDATE item SET name = 'v2' WHERE id = 1; DELETE FROM item WHERE id = 2")
	f.Exec("INSERT INTO item VALUES (5, 'new'); UPDATE item SET id = 6 WHERE id = 3")
	time.Sleep(window)
	for _, in := range instances {
		assert.Equal(t, map[int64]string{1: "v2", 4: "v1", 5: "new", 6: "v1"}, in.getAll(span(1, 6)))
	}
	eventually(t, "the notes are sequenced", func() bool { return f.count("SELECT COUNT(*) FROM cachex_changes WHERE pos = 0") == 0 })
}

func TestCatchUpSeesPlainSQLAtOnce(t *testing.T) {
	f := newFleet(t, 1)
	a := f.start()
	for _, name := range []string{"v2", "v3", "v4"} {
		a.get(1)
		f.rename(1, name)
		require.NoError(t, a.log.CatchUp(t.Context()))
		require.Equal(t, name, a.get(1))
	}
}

func TestChangesShowWhileNothingCanBeSequenced(t *testing.T) {
	f := newFleet(t, 2)
	a := f.start()
	a.getAll(span(1, 2))
	blocker, err := f.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	defer func() { _ = blocker.Rollback() }()
	_, err = blocker.ExecContext(t.Context(), "UPDATE cachex_head SET log_id = log_id + 1")
	require.NoError(t, err)

	f.rename(1, "v2")
	f.insert(3, 3)
	time.Sleep(window)
	assert.Equal(t, map[int64]string{1: "v2", 3: "v1"}, a.getAll([]int64{1, 3}))
	a.requireAnswer(2, "v1", cachex.FromMemory)
	assert.ErrorIs(t, a.Invalidate(t.Context(), 1), cachex.ErrUnavailable)
}

func TestABulkStatementLogsOneReset(t *testing.T) {
	f := newFleet(t, 5000)
	a := f.start()
	a.get(5000)

	f.Exec("UPDATE item SET name = 'v2'")
	f.insert(5001, 9000)
	a.invalidate()
	assert.Equal(t, map[int64]string{5000: "v2", 9000: "v1"}, a.getAll([]int64{5000, 9000}))
	assert.Equal(t, 2*1000, f.count("SELECT COUNT(*) FROM cachex_changes WHERE kind = 0"))
	assert.InEpsilon(t, 9000, a.awaitFilter().Count, 0.03)
}

func TestMoreNotesThanAPollReadsAreNotMissed(t *testing.T) {
	f := newFleet(t, 20_000)
	a := f.start(withoutFilter)
	a.getAll([]int64{1, 20_000})

	f.Exec("BEGIN; " + strings.Repeat("UPDATE item SET name = 'v2' WHERE name = 'v1' ORDER BY id LIMIT 1000; ", 20) + "COMMIT")
	require.NoError(t, a.log.CatchUp(t.Context()))
	assert.Equal(t, map[int64]string{1: "v2", 20_000: "v2"}, a.getAll([]int64{1, 20_000}))

	assert.InEpsilon(t, 20_000, f.start().awaitFilter().Count, 0.03) // it waits for the backlog to pass
	eventually(t, "caching resumes", func() bool {
		_, step := a.trace(20_000)
		return step == cachex.FromMemory
	})
	f.stored("Item:20000")
	f.start(withoutFilter).requireAnswer(20_000, "v2", cachex.FromRedis) // after replaying several pages
}

func TestEvictAndResetVoidEveryInstance(t *testing.T) {
	f := newFleet(t, 2)
	a, b := f.start(), f.start()
	b.getAll(span(1, 2))
	f.Exec("TRUNCATE item") // fires no trigger

	require.NoError(t, a.Evict(t.Context(), 1))
	assert.Equal(t, map[int64]string{2: "v1"}, b.getAll(span(1, 2)))
	require.NoError(t, a.Reset(t.Context()))
	assert.Empty(t, b.getAll(span(1, 2)))
}

func TestNothingIsCachedWhileTheTriggersAreMissing(t *testing.T) {
	f := newFleet(t, 2)
	a := f.start()
	a.getAll(span(1, 2))
	f.dropTriggers()
	eventually(t, "it notices", func() bool { return a.Stats().Bypassed })

	for _, name := range []string{"v2", "v3"} {
		f.rename(1, name)
		a.requireAnswer(1, name, cachex.FromDatabase)
	}
	f.rename(2, "v2")
	f.insert(3, 3)
	assert.Equal(t, "v1", a.get(3))

	f.createTriggers()
	eventually(t, "caching resumes", func() bool { return !a.Stats().Bypassed })
	assert.Equal(t, map[int64]string{1: "v3", 2: "v2", 3: "v1"}, a.getAll(span(1, 3)))
}

func TestTriggersReplacedWhileNobodyWatchedResetTheCache(t *testing.T) {
	f := newFleet(t, 1)
	before := f.start()
	before.get(1)
	f.stored("Item:1")
	stop(before)

	f.dropTriggers()
	f.rename(1, "restored")
	f.insert(2, 2)
	f.createTriggers()
	assert.Equal(t, map[int64]string{1: "restored", 2: "v1"}, f.start().getAll(span(1, 2)))
}

func TestTriggersThatLeaveWithARenamedTableCountAsMissing(t *testing.T) {
	f := newFleet(t, 1)
	a := f.start()
	a.get(1)
	f.Exec("CREATE TABLE ghost LIKE item; INSERT INTO ghost VALUES (1, 'v2'), (2, 'v1'); RENAME TABLE item TO old, ghost TO item")
	eventually(t, "it notices", func() bool { return a.Stats().Bypassed })
	assert.Equal(t, map[int64]string{1: "v2", 2: "v1"}, a.getAll(span(1, 2)))
}

func TestAnAccountWithoutTheTriggerPrivilegeNoticesMissingTriggers(t *testing.T) {
	f := newFleet(t, 1)
	f.Exec("CREATE USER " + f.Name + "; GRANT SELECT, INSERT, UPDATE, DELETE ON " + f.Name + ".* TO " + f.Name)
	a := f.start(func(s *settings) { s.dsn = f.Name + "@tcp(" + f.Addr + ")/" + f.Name })
	a.get(1)
	a.requireAnswer(1, "v1", cachex.FromMemory)

	f.dropTriggers()
	eventually(t, "it notices", func() bool { return a.Stats().Bypassed })
}

// An entry stamped before the backup holds a value from after it, so its stamp survives the restore.
func TestARestoreVoidsEntriesWhoseStampSurvives(t *testing.T) {
	for _, watched := range []bool{true, false} {
		t.Run(map[bool]string{true: "while running", false: "while stopped"}[watched], func(t *testing.T) {
			f := newFleet(t, 1)
			a := f.start()
			a.invalidate()
			backup := a.log.Status().Position
			a.get(1)
			leaked := strings.Replace(f.stored("Item:1"), "v1", "lost", 1)
			f.rename(1, "lost")
			a.invalidate(1)
			require.NoError(t, f.redis.Client.Set(t.Context(), "Item:1", leaked, 0).Err())
			if !watched {
				stop(a)
			}

			restore, err := f.DB.BeginTx(t.Context(), nil)
			require.NoError(t, err)
			for _, statement := range []string{
				"UPDATE item SET name = 'v1'",
				"UPDATE cachex_head SET pos = " + join([]int64{backup}, ""),
				"DELETE FROM cachex_changes WHERE pos = 0 OR pos > (SELECT pos FROM cachex_head)",
			} {
				_, err = restore.ExecContext(t.Context(), statement)
				require.NoError(t, err)
			}
			require.NoError(t, restore.Commit())

			if !watched {
				a = f.start()
			}
			require.NoError(t, a.log.CatchUp(t.Context()))
			assert.Equal(t, "v1", a.get(1))
			a.invalidate()
			require.NoError(t, f.redis.Client.Set(t.Context(), "Item:1", leaked, 0).Err())
			assert.Equal(t, "v1", f.start().get(1))
		})
	}
}

func TestWritesStillWaitForPeersAfterAFailoverToASlowerClock(t *testing.T) {
	f := newFleet(t, 1)
	const hour = "3600000000"
	f.Exec("UPDATE cachex_head SET pos = pos + " + hour)
	a, b := f.start(), f.start()
	a.invalidate()
	lost := a.log.Status().Position

	f.Exec("UPDATE cachex_head SET pos = pos - " + hour)
	eventually(t, "the log passes the lost history", func() bool { return b.log.Status().Position > lost })
	requireWritesShow(f, a, b)
}

func TestInstancesFollowALogThatIsMadeAnew(t *testing.T) {
	f := newFleet(t, 1)
	old := f.start()
	old.get(1)
	f.Exec("DROP TABLE cachex_head")
	f.execAll(cachex.MySQL.Schema())

	recent := f.start()
	eventually(t, "they hear each other", func() bool {
		peers := recent.log.Status().Peers
		return len(peers) == 1 && peers[0].Position > 0
	})
	requireWritesShow(f, recent, old)
}

func TestPruningEmptiesAQuietLogAndTheNextWriteVoidsOnlyItsKey(t *testing.T) {
	f := newFleet(t, 2)
	pruner := f.start(func(s *settings) { s.TTL, s.NullTTL = 100*time.Millisecond, cachex.Off })
	f.rename(1, "v2")
	pruner.invalidate(1)
	eventually(t, "the log is empty", func() bool { return f.count("SELECT COUNT(*) FROM cachex_changes") == 0 })

	a := f.start()
	a.getAll(span(1, 2))
	f.stored("Item:2")
	f.rename(1, "v3")
	a.invalidate()
	late := f.start()
	late.requireAnswer(2, "v1", cachex.FromRedis)
	late.requireAnswer(1, "v3", cachex.FromDatabase)
}

func stop(in *instance) {
	require.NoError(in.t, in.Close())
	require.NoError(in.t, in.log.Close())
}
