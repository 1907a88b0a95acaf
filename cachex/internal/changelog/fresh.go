package changelog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/batch"
	"github.com/personsvc/personsvc/cachex/internal/clock"
)

var errNoWitness = errors.New("nothing shows that the cache is still current")

// Fresh returns once this instance has applied every write that was acknowledged before the call. It
// returns the time of the call.
func (l *Log) Fresh(ctx context.Context) (time.Duration, error) {
	now := clock.Now()
	if now < l.freshUntil.Load() && !l.closed.Load() {
		return now, nil
	}
	return now, l.becomeFresh(ctx)
}

// becomeFresh shares the next poll, or else the next question to the witness.
func (l *Log) becomeFresh(ctx context.Context) error {
	if l.closed.Load() {
		return batch.ErrClosed
	}
	var err error
	if failure := l.pollFailure.Load(); failure != nil {
		err = *failure // the timed polls will find out when it is back; readers need not queue for that
	} else if err = l.CatchUp(ctx); err == nil {
		return nil
	}
	if _, doubt := l.testimonies.Do(ctx); doubt != nil {
		return fmt.Errorf("%w: %w", doubt, err)
	}
	return nil
}

// CatchUp returns once this instance has seen every change that was committed before the call.
func (l *Log) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	_, err := l.polls.Do(ctx)
	return err
}

// keepFresh polls on a timer. It turns to the witness well before the window ends, without waiting for a
// poll that hangs, but only once a poll has had its chance: after a freeze the database knows better.
func (l *Log) keepFresh(ctx context.Context) {
	for wasShort := false; clock.Sleep(ctx, l.pollInterval()) == nil; {
		l.polls.Start()
		short := l.freshUntil.Load()-clock.Now() < l.Window*3/5
		if short && wasShort {
			l.testimonies.Start()
		}
		wasShort = short
	}
}

func (l *Log) pollInterval() time.Duration { return min(maxPollInterval, l.Window/5) }

// watched keeps the outcome of each poll, and has any notes that it found pending sequenced.
func (l *Log) watched(poll func(context.Context) (*page, error)) func(context.Context) (*page, error) {
	return func(ctx context.Context) (*page, error) {
		p, err := poll(ctx)
		if err != nil {
			if l.pollFailure.Swap(&err) == nil && ctx.Err() == nil {
				l.Logger.Warn("cannot read the change log", "error", err)
			}
			return nil, err
		}
		if l.pollFailure.Swap(nil) != nil {
			l.Logger.Info("reading the change log again")
		}
		l.adoptOrphans(p)
		return p, nil
	}
}

// askWitness stands in for a poll while the database is out of reach: if no instance has announced a
// position ahead of ours, then no write that we have missed can have been acknowledged. Its word is
// good for half a window, which leaves a peer the other half to announce a change made by plain SQL.
func (l *Log) askWitness(ctx context.Context) (struct{}, error) {
	began, term := clock.Now(), l.Window/2
	if l.bus == nil || began-l.polledAt.Load() >= l.Grace || !l.peersShareBus() || !l.bus.vouches(ctx, l.position().Position, term) {
		return struct{}{}, errNoWitness
	}
	l.witnessedAt.Advance(began)
	l.freshUntil.Advance(began + term)
	return struct{}{}, nil
}

// peersShareBus reports whether every peer that we last saw has been heard through Redis. One that has no
// Redis, or another, acknowledges writes that the witness knows nothing of.
func (l *Log) peersShareBus() bool {
	return !slices.ContainsFunc(l.lastPeers(), func(peer registration) bool {
		last, _ := l.reports.of(peer.id)
		return last.at == 0
	})
}
