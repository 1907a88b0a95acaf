package changelog

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/batch"
	"github.com/personsvc/personsvc/cachex/internal/change"
	"github.com/personsvc/personsvc/cachex/internal/clock"
	"github.com/personsvc/personsvc/cachex/internal/protocol"
	"github.com/personsvc/personsvc/cachex/internal/store"
)

const (
	maxRecordBytes = 128 << 10
	// manyChanges is how many may be pending before they are appended at once, since every report repeats them.
	manyChanges = 256
	// bookmarkInterval is how often the reader's place is saved when nothing changes.
	bookmarkInterval = 10 * time.Second
	// appendRest is the pause after a failure, as on a read-only database.
	appendRest = time.Second
)

// An appender takes a reader's pending changes to the log, beside its rounds: a commit that hangs holds up
// no report. The commit is also what makes the changes safe to stamp. A change can be in the binary log before
// its rows are visible, but commits become visible in the order of that log.
type appender struct {
	log     *Log
	session *store.Session
	rounds  *batch.Rounds[struct{}]
	jobs    chan appendJob
	trouble trouble
	busy    atomic.Bool
	restAt  clock.Mark[time.Duration]

	// discarding is the job that has won, while its rows of the inbox are being deleted.
	discarding atomic.Pointer[appendJob]

	appendedAt time.Duration // belongs to the reader's goroutine
}

// pending is the changes that a page's head lacks.
type pending struct {
	page    *store.Page
	changes change.Batch
	inbox   []int64 // the ids of those that came through the inbox, ascending
	urgent  bool
}

type appendJob struct {
	records  []protocol.Record
	old, new []byte // the bookmarks before and after the last record
	inbox    []int64
}

func newAppender(l *Log, session *store.Session, rounds *batch.Rounds[struct{}]) *appender {
	return &appender{
		log: l, session: session, rounds: rounds, jobs: make(chan appendJob, 1), appendedAt: clock.Now(),
		trouble: trouble{logger: l.Logger, what: "append to the change log; keys that change stay uncached meanwhile"},
	}
}

// gather joins what a round found. It leaves out rows of the inbox that are in the log, and about to be deleted.
func gather(page *store.Page, reading change.Reading, resets change.Batch, discarding *appendJob) pending {
	p := pending{page: page, changes: append(slices.Clip(reading.Changes), resets...), inbox: slices.Clone(reading.Inbox), urgent: reading.Urgent}
	var appended []int64
	if discarding != nil && discarding.records[len(discarding.records)-1].Position <= page.Head {
		appended = discarding.inbox
	}
	for i, id := range page.InboxIDs {
		if _, found := slices.BinarySearch(appended, id); !found {
			p.changes, p.inbox = append(p.changes, page.Inbox[i]), append(p.inbox, id)
		}
	}
	slices.Sort(p.inbox)
	return p
}

// offer starts an append if one is due. Under steady writes that is once a tick, unless a read is waiting.
func (a *appender) offer(p pending, next bookmark, partial bool) (started bool) {
	now := clock.Now()
	if a.busy.Load() || now < a.restAt.Load() {
		return false
	}
	var wanted bool
	a.log.look(func(in *protocol.Instance, _ time.Duration) { wanted = in.Wanted(p.page.Head) })
	waited, some := now-a.appendedAt, len(p.changes) > 0
	due := some && (waited >= a.log.instance.Tick() || partial || len(p.changes) > manyChanges) || wanted || p.urgent
	if !due && waited < bookmarkInterval {
		return false
	}
	job := appendJob{old: p.page.Place, inbox: p.inbox}
	job.new, _ = json.Marshal(next) // strings, and JSON that was parsed before
	if !due && bytes.Equal(job.old, job.new) {
		a.appendedAt = now
		return false
	}
	// The clock makes each a position that no other history of this database shares.
	record := protocol.Record{Position: p.page.Head}
	for rest := p.changes; len(rest) > 0 || len(job.records) == 0; rest = rest[len(record.Changes):] {
		record = protocol.Record{Prev: record.Position, Position: max(record.Position+1, p.page.Clock), Changes: rest.Head(maxRecordBytes)}
		job.records = append(job.records, record)
	}
	a.appendedAt = now
	a.busy.Store(true)
	a.jobs <- job
	return true
}

func (a *appender) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case job := <-a.jobs:
			err := a.append(ctx, job)
			if !isUnreachable(err) { // an outage has been logged once
				a.trouble.note(ctx, err)
			}
			if err != nil {
				a.restAt.Advance(clock.Now() + appendRest)
			}
			a.busy.Store(false)
			a.rounds.Start()
		}
	}
}

// append stops if another reader got there first. The next round shows what is still pending.
func (a *appender) append(ctx context.Context, job appendJob) error {
	for i, record := range job.records {
		place, won := job.old, false
		if i == len(job.records)-1 {
			place = job.new
		}
		err := a.session.Do(ctx, func(ctx context.Context, c *store.Conn) (err error) {
			won, err = c.Append(ctx, record, place)
			return err
		})
		if !won || err != nil {
			return err
		}
	}
	if len(job.inbox) == 0 {
		return nil
	}
	a.discarding.Store(&job)
	defer a.discarding.Store(nil) // what could not be deleted is appended again
	a.rounds.Start()
	return a.session.Do(ctx, func(ctx context.Context, c *store.Conn) error { return c.Discard(ctx, job.inbox) })
}
