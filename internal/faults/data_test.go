package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestData(t *testing.T) {
	run(t,
		scenario{name: "one huge statement", inject: changeEverybody},
		scenario{name: "transaction left open", inject: leaveTransactionOpen},
		scenario{name: "soak", arrange: shortLives, inject: soak},
	)
}

// changeEverybody adds, then changes, far more rows than are worth noting, or than the filter has room for.
func changeEverybody(r *rig) fault {
	rows := byForm(100_000, 1_000_000)
	last := firstFiller + rows - 1
	r.db.Exec(`INSERT INTO person (id, name, age)
		WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
		SELECT ? + 1000 * a.i + b.i, '', 1 FROM n a, n b WHERE a.i < ?`, firstFiller, rows/1000)
	requireAge(r, last, 1)

	updated := background(func() error {
		_, err := r.db.DB.ExecContext(r.Context(), "UPDATE person SET age = 2 WHERE id BETWEEN ? AND ?", firstFiller, last-1)
		return err
	})
	return fault{heal: func() {
		require.NoError(r, <-updated)
		requireAge(r, last-1, 2)
		notes := r.number("SELECT COUNT(*) FROM cachex_changes WHERE CAST(row_key AS UNSIGNED) BETWEEN ? AND ?", firstFiller, last)
		assert.LessOrEqual(r, notes, int64(2*1000), "each statement notes 1,000 rows, and then one reset")
	}}
}

// requireAge holds every instance to the promise for plain SQL: a commit shows within the window.
func requireAge(r *rig, id, age int) {
	r.Helper()
	time.Sleep(window)
	for i := range instances {
		require.Contains(r, string(r.instance(i).get(fmt.Sprint("/person/", id))), fmt.Sprintf(`"age":%d,`, age), "instance %d", i)
	}
}

// leaveTransactionOpen commits a note long after the notes that were numbered behind it.
func leaveTransactionOpen(r *rig) fault {
	id := int(r.spare())
	r.db.Exec("UPDATE person SET age = 1 WHERE id = ?", id)
	finish := r.session("BEGIN; UPDATE person SET age = 2 WHERE id = ?", id)
	return fault{heal: func() {
		r.serve(quota{}, byForm(0, 3*time.Minute), nil)
		requireAge(r, id, 1)
		finish("COMMIT")
		requireAge(r, id, 2)
	}}
}

const soakEntries = 200

// shortLives makes entries expire and the log be pruned within seconds.
func shortLives(r *rig) {
	r.addFlags("--ttl", "2s", "--null-ttl", "1s", "--memory-entries", fmt.Sprint(soakEntries))
}

// soak runs in laps, each until the notes of the last are pruned. An open transaction must not stop that.
func soak(r *rig) fault {
	finish := r.session("BEGIN; UPDATE person SET age = 2 WHERE id = ?", r.spare())
	lap := func() (usages [instances]usage) {
		newest := r.number("SELECT pos FROM cachex_head")
		r.await("the log is pruned", func() error {
			left := r.number("SELECT COUNT(*) FROM cachex_changes WHERE pos BETWEEN 1 AND ?", newest)
			return unless(left == 0, "%d old notes are left", left)
		})
		for i := range instances {
			usages[i] = r.instance(i).usage()
		}
		return usages
	}
	first := lap()
	var last [instances]usage
	return fault{heal: func() {
		r.serve(quota{}, byForm(0, 5*time.Minute), func() { last = lap() })
		r.Logf("first lap %+v, last lap %+v; the log holds %d notes of %d", first, last,
			r.number("SELECT COUNT(*) FROM cachex_changes"), r.number("SELECT MAX(id) FROM cachex_changes"))
		for i := range instances {
			assert.Less(r, last[i].heapMB, first[i].heapMB+16)
			assert.Less(r, last[i].goroutines, first[i].goroutines+50)
			assert.Less(r, last[i].entries, 2*soakEntries)
		}
		assert.EqualValues(r, instances, r.number("SELECT COUNT(*) FROM cachex_instances"))
		finish("ROLLBACK")
	}}
}

type usage struct{ heapMB, goroutines, entries int }

func (in *instance) usage() usage {
	return usage{
		heapMB:     int(in.metric("go_memstats_next_gc_bytes")) / 2 >> 20, // the collector aims at twice what is live
		goroutines: int(in.metric("go_goroutines")),
		entries:    in.report().Cache.MemoryEntries,
	}
}
