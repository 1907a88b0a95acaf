package changelog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/batch"
	"github.com/personsvc/personsvc/cachex/internal/clock"
)

// sequenced is the outcome of a round of sequencing.
type sequenced struct {
	position     int64 // covers every note that was committed before the round began
	at           time.Duration
	peers        []registration
	announcement *batch.Round[announcement]
}

// Sync returns once every change that was committed before the call has a position, and is applied here.
func (l *Log) Sync(ctx context.Context) error {
	_, err := l.sequences.Do(ctx)
	return err
}

// adoptOrphans starts a round for notes that no writer will sequence, such as those of plain SQL. Busy
// instances see each other's pending notes all the time, so it does so only when no round has begun lately.
func (l *Log) adoptOrphans(p *page) {
	if (len(p.pending) > 0 || l.owesReset.Load()) && clock.Now()-l.sequencedAt.Load() > l.pollInterval()/2 {
		l.sequences.Start()
	}
}

// sequence gives the pending notes their positions. Any instance may do so at any time: whoever loses the
// race changes nothing, and finds out from the next page whether the winner took its notes too.
func (l *Log) sequence(ctx context.Context, s *session) (sequenced, error) {
	l.sequencedAt.Advance(clock.Now())
	if l.owesReset.Swap(false) {
		if err := writeNotes(ctx, s.conn, Reset, everyTopic, noKey); err != nil {
			l.owesReset.Store(true)
			return sequenced{}, err
		}
	}
	var due map[int64]bool // the first complete list of pending notes
	for {
		epoch := l.position().epoch
		p, err := l.poll(ctx, s)
		if err != nil {
			return sequenced{}, err
		}
		if due == nil && !p.backlogged() {
			due = make(map[int64]bool, len(p.pending))
			for _, n := range p.pending {
				due[n.id] = true
			}
		}
		if !p.backlogged() && !slices.ContainsFunc(p.pending, func(n note) bool { return due[n.id] }) {
			return l.finishRound(p.head, p), nil
		}
		position, won, err := l.claimPosition(ctx, s, p)
		if err != nil {
			return sequenced{}, err
		}
		if won && l.applyOwn(epoch, p, position) && !p.backlogged() {
			return l.finishRound(position, p), nil
		}
	}
}

// claimPosition moves the head and numbers the page's pending notes, in one compare-and-set statement, so
// that an instance that freezes holds no lock. It names the notes by primary key, because a search for
// them would wait on the uncommitted notes of open transactions. SQLite never has pending notes.
func (l *Log) claimPosition(ctx context.Context, s *session, p *page) (position int64, won bool, err error) {
	// The clock makes it a position that no other history of this database shares. Staying above a history
	// that was lost, even on a slower clock, keeps the reports and announcements made in it from counting.
	position = max(p.head+1, p.clock, l.highest.Load()+1)
	ids := make([]string, len(p.pending))
	for i, n := range p.pending {
		ids[i] = strconv.FormatInt(n.id, 10)
	}
	changed, err := s.exec(ctx, fmt.Sprintf(`UPDATE cachex_head h STRAIGHT_JOIN cachex_changes c FORCE INDEX (PRIMARY)
SET h.pos = %[1]d, c.pos = %[1]d, c.prev = %[2]d WHERE h.id = 1 AND h.pos = %[2]d AND c.id IN (%[3]s)`,
		position, p.head, strings.Join(ids, ",")))
	return position, changed == int64(len(ids))+1, err
}

// applyOwn applies the record that this instance just made, which saves reading it back.
func (l *Log) applyOwn(epoch uint32, p *page, position int64) bool {
	for i := range p.pending {
		p.pending[i].prev, p.pending[i].pos = p.head, position
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.at.epoch != epoch {
		return false
	}
	l.advance(p.pending)
	return true
}

func (l *Log) finishRound(position int64, p *page) sequenced {
	if position < l.highest.Load() { // a peer who saw less of the lost history sequenced our reset
		l.owesReset.Store(true)
	}
	return sequenced{position: position, at: clock.Now(), peers: l.others(p.instances), announcement: l.announcements.Start()}
}
