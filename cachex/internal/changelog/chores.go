package changelog

import (
	"context"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/clock"
)

const (
	choreInterval = time.Second
	pruneInterval = 5 * time.Second

	// lease is how long a registration lasts, and so how long a dead instance slows writes.
	lease = 5 * time.Second

	pruneChunk = 5000
)

// doChores keeps up what needs no hurry. A chore that fails is tried again at the next turn.
func (l *Log) doChores(ctx context.Context, s *session) {
	var prunedAt time.Duration
	for clock.Sleep(ctx, choreInterval) == nil {
		l.chore(ctx, s, "renew the registration", l.register)
		for _, topic := range l.followed() {
			l.chore(ctx, s, "check the triggers", topic.checkTriggers)
		}
		l.heartbeat(ctx)
		if prunedAt == 0 || clock.Now()-prunedAt >= pruneInterval {
			l.chore(ctx, s, "prune the change log", l.prune)
			prunedAt = clock.Now()
		}
	}
}

func (l *Log) chore(ctx context.Context, s *session, what string, job func(context.Context, *session) error) {
	err := s.do(ctx, func(ctx context.Context) error { return job(ctx, s) })
	if err != nil && ctx.Err() == nil && l.pollFailure.Load() == nil { // an outage has been logged once
		l.Logger.Warn("could not "+what, "error", err)
	}
}

// register tells writers to wait for this instance. While it fails, reads still work: each shares a poll.
func (l *Log) register(ctx context.Context, s *session) error {
	now := l.Dialect.clock
	args := []any{lease.Microseconds(), l.Window.Microseconds(), l.retention().Microseconds(), l.id}
	if l.position().Position != 0 {
		renewed, err := s.exec(ctx, "UPDATE cachex_instances SET expires_us = "+now+" + ?, window_us = ?, retention_us = ? WHERE id = ? AND expires_us > "+now, args...)
		if err != nil || renewed == 1 {
			return err
		}
		l.unsettle()
	}
	_, err := s.exec(ctx, "REPLACE INTO cachex_instances (expires_us, window_us, retention_us, id) VALUES ("+now+" + ?, ?, ?, ?)", args...)
	return err
}

// retention is how long a record must be kept for the sake of this instance's entries.
func (l *Log) retention() time.Duration {
	topics := l.followed()
	if len(topics) == 0 {
		return 24 * time.Hour // its caches have yet to say
	}
	var longest time.Duration
	for _, topic := range topics {
		longest = max(longest, topic.Retention)
	}
	return longest
}

// heartbeat restores the announced position to a Redis that has lost it, and shows the peers that the
// database can be reached.
func (l *Log) heartbeat(ctx context.Context) {
	if l.bus != nil && clock.Now()-l.polledAt.Load() < l.Window {
		_, _ = l.bus.announce(ctx, report, l.position().Position)
		l.reports.keepOnly(l.lastPeers())
	}
}

// prune deletes the records that are older than any instance's entries. The position that the oldest
// remaining record follows stays valid, so a quiet night voids nothing. The instance with the lowest id
// prunes for all.
func (l *Log) prune(ctx context.Context, s *session) error {
	size, err := selectOne[int64](ctx, s, "SELECT (SELECT MAX(id) FROM cachex_changes) - (SELECT MIN(id) FROM cachex_changes) + 1")
	if err != nil {
		return err
	}
	l.size.Store(size)
	now := l.Dialect.clock
	cutoff, err := selectOne[int64](ctx, s, "SELECT CASE MIN(id) WHEN ? THEN "+now+" - MAX(retention_us) END FROM cachex_instances WHERE expires_us > "+now, l.id)
	if err != nil || cutoff <= 0 {
		return err
	}
	if _, err := s.exec(ctx, "DELETE FROM cachex_instances WHERE expires_us < "+now); err != nil {
		return err
	}
	for began := clock.Now(); clock.Now()-began < lease/3; { // leave time to renew the registration
		last, err := selectOne[int64](ctx, s, "SELECT MAX(pos) FROM (SELECT pos FROM "+l.Dialect.byPosition+" WHERE pos > 0 AND pos < ? ORDER BY pos LIMIT ?) oldest", cutoff, pruneChunk)
		if err != nil || last == 0 {
			return err
		}
		if _, err := s.exec(ctx, l.Dialect.prune, last); err != nil {
			return err
		}
	}
	return nil
}
