package changelog

import (
	"context"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/clock"
)

// An announcement is the outcome of telling the other instances, through Redis, how far the log has come.
type announcement struct {
	// witnessedUntil is how long some instance may still be fresh on the witness's word.
	witnessedUntil time.Duration
}

// Barrier returns once no instance can serve a value from before a change that was committed before the
// call. Each of its waits has a bound, so ctx needs none. It fails only if the database does.
func (l *Log) Barrier(ctx context.Context) error {
	began := clock.Now()
	defer func() {
		l.barriers.Add(1)
		l.barrierTime.Add(int64(clock.Now() - began))
	}()

	round, err := l.sequences.Do(ctx)
	if err != nil {
		return err
	}
	announced, err := round.announcement.Wait(ctx)
	if err != nil {
		announced.witnessedUntil = round.at + l.Window // there may be a mark that we cannot see
	}
	// A peer that stays silent is either out of its window by then, or has polled since the round.
	for _, peer := range round.peers {
		l.reports.await(peer.id, round.position, round.at+peer.window)
	}
	time.Sleep(max(announced.witnessedUntil, l.unsettledUntil.Load()) - clock.Now())
	return nil
}

func (l *Log) announce(ctx context.Context) (announcement, error) {
	if l.bus == nil {
		return announcement{}, nil
	}
	mark, err := l.bus.announce(ctx, ask, l.position().Position)
	return announcement{witnessedUntil: clock.Now() + mark}, err
}

// hear takes in a peer's message.
func (l *Log) hear(verb string, peer, position int64) {
	l.reports.note(peer, position)
	if verb == ask {
		l.asked.Advance(position)
		l.replies.Start()
	}
}

// reply catches up with what was announced, and tells the peers.
func (l *Log) reply(ctx context.Context) (struct{}, error) {
	if l.position().Position < l.asked.Load() {
		if err := l.CatchUp(ctx); err != nil {
			return struct{}{}, err
		}
	}
	return struct{}{}, l.bus.publish(ctx, l.position().Position)
}
