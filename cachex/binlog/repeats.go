package binlog

import (
	"slices"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/change"
	"github.com/personsvc/personsvc/cachex/internal/clock"
)

// Two kinds of change can show their rows a little after we have logged them, so they are logged once more.
const (
	// xaRepeat is for XA COMMIT, which MariaDB, and MySQL before 8.0.30, finish outside the binary log's order.
	xaRepeat = 100 * time.Millisecond
	// restoreRepeat is for a table that was created unlogged. A dump locks it and fills it only afterwards.
	restoreRepeat = time.Second
)

// repeats holds changes until they are due again.
type repeats []repeat

type repeat struct {
	changes change.Batch
	wait    time.Duration
	after   position      // the wait begins once the change log has reached this
	due     time.Duration // zero until then
}

func (rs *repeats) add(changes change.Batch, after position, wait time.Duration) {
	if len(changes) > 0 {
		*rs = append(*rs, repeat{changes: changes, wait: wait, after: after})
	}
}

// take returns the changes that are due, given how far the change log has come.
func (rs *repeats) take(saved position) (due change.Batch) {
	now := clock.Now()
	for i := range *rs {
		if r := &(*rs)[i]; r.due == 0 && !saved.before(r.after) {
			r.due = now + r.wait
		}
	}
	*rs = slices.DeleteFunc(*rs, func(r repeat) bool {
		if r.due == 0 || now < r.due {
			return false
		}
		due = append(due, r.changes...)
		return true
	})
	return due
}
