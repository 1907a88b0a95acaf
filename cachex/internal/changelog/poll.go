package changelog

import (
	"context"
	"slices"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/clock"
)

// poll reads to the head of the log and applies what it finds. It only reads, so it works on a database
// that is read-only or locked for a backup.
func (l *Log) poll(ctx context.Context, s *session) (*page, error) {
	for {
		began, from := clock.Now(), l.position()
		p, err := l.readPage(ctx, s, from.Position)
		if err != nil {
			return nil, err
		}
		l.pollCount.Add(1)
		if l.apply(began, from, p) {
			return p, nil
		}
	}
}

// apply takes in a page that was read after from, and reports whether it reached the head. Two
// connections poll, so pages may come in any order.
func (l *Log) apply(began time.Duration, from Stamp, p *page) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if from.epoch != l.at.epoch {
		return false
	}
	if replaced := l.logID.Swap(p.logID) != p.logID; replaced || !p.follows(from.Position) {
		l.restart(p.head, replaced || !p.prunedPast(from.Position))
		return false
	}
	l.advance(p.notes)
	if p.truncated {
		return false
	}

	// A pending note will get a position after the head, and whatever is stamped after the head was
	// loaded after this snapshot. So head + 1 can stand for the position that it does not have yet.
	for _, topic := range l.topics {
		topic.mark(p.pending, p.head+1)
	}
	if latest := began > l.polledAt.Load(); latest || p.backlogged() {
		l.backlogged.Store(p.backlogged())
		l.peers = l.others(p.instances)
	}
	l.polledAt.Advance(began)

	// The poll vouches for later reads only while writers can see that they must wait for us.
	if i := slices.IndexFunc(p.instances, l.isSelf); i >= 0 {
		l.freshUntil.Advance(began + min(l.Window, p.instances[i].remaining))
	} else {
		l.unsettle()
	}
	return true
}

// advance applies the records that are new. The caller holds l.mu.
func (l *Log) advance(notes []note) {
	for record := range records(notes) {
		if record[0].prev != l.at.Position {
			continue
		}
		l.at.Position = record[0].pos
		for _, topic := range l.topics {
			topic.advance(record)
		}
	}
}

// restart forgets all that this instance knew, because its position has left the log. If history was
// lost, and not just pruned, then an entry with a surviving stamp may hold a value from the lost part, so
// everything is reset. The caller holds l.mu.
func (l *Log) restart(head int64, historyLost bool) {
	if l.at.Position != 0 {
		l.Logger.Warn("this instance's position has left the change log; dropping what it cached", "history_lost", historyLost)
		l.unsettle()
	}
	if historyLost {
		l.highest.Advance(l.at.Position)
		l.owesReset.Store(true)
		l.sequences.Start()
	}
	l.at = Stamp{epoch: l.at.epoch + 1, Position: head}
	for _, topic := range l.topics {
		topic.restart(l.at, l.owesReset.Load())
	}
}

// unsettle makes writes wait out one window. What took our registration or our history, a restore above
// all, may have taken the registration of a peer that is still fresh.
func (l *Log) unsettle() { l.unsettledUntil.Advance(clock.Now() + l.Window) }

func (l *Log) isSelf(r registration) bool { return r.id == l.id }

func (l *Log) others(instances []registration) []registration {
	return slices.DeleteFunc(slices.Clone(instances), l.isSelf)
}
