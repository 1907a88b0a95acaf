package changelog

import (
	"context"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"
)

// TopicConfig describes the notes of one table.
type TopicConfig struct {
	Name      string
	Canonical func(key string) string // turns a key as the database wrote it into the form that readers use
	Table     string                  // the table whose triggers write the notes, and are to be watched; or empty
	Retention time.Duration           // the longest life of anything stamped
}

// A Topic tells one cache what is current. Its answers hold for a caller who has just passed [Log.Fresh].
type Topic struct {
	TopicConfig
	log       *Log
	seed      maphash.Seed
	history   atomic.Pointer[history]
	unguarded atomic.Bool // the triggers are missing
	closed    atomic.Bool
	taps      []*func(key string) // guarded by log.mu
}

// Follow starts to follow a topic, and replays the retained log so that older stamps can be judged.
func (l *Log) Follow(ctx context.Context, config TopicConfig) (*Topic, error) {
	t := &Topic{TopicConfig: config, log: l, seed: maphash.MakeSeed()}
	l.mu.Lock()
	at := l.at
	t.restart(at, l.owesReset.Load())
	h := t.history.Load()
	l.topics = append(l.topics, t)
	l.mu.Unlock()

	s := l.newSession()
	defer s.close()
	err := t.backfill(ctx, s, h, at.Position)
	if err == nil {
		// If the database only refuses writes, the topic starts out bypassed and the chores try again.
		if err = s.do(ctx, func(ctx context.Context) error { return t.checkTriggers(ctx, s) }); t.unguarded.Load() {
			err = nil
		}
	}
	if err == nil {
		err = l.CatchUp(ctx) // for the notes that were already pending
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close stops following the topic.
func (t *Topic) Close() {
	t.log.mu.Lock()
	defer t.log.mu.Unlock()
	t.closed.Store(true)
	t.log.topics = slices.DeleteFunc(t.log.topics, func(other *Topic) bool { return other == t })
}

func (l *Log) followed() []*Topic {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.topics)
}

// Now returns the stamp for a load that is about to begin.
func (t *Topic) Now() Stamp {
	h := t.history.Load()
	return Stamp{h.epoch, h.position.Load()}
}

// Bypassed reports that changes may be going unseen, so that nothing cached is current: the triggers are
// missing, or more notes are pending than a poll can read.
func (t *Topic) Bypassed() bool {
	return t.unguarded.Load() || t.log.backlogged.Load() || t.closed.Load()
}

// Unguarded reports that the triggers are missing.
func (t *Topic) Unguarded() bool { return t.unguarded.Load() }

// Hash identifies a canonical key to [Topic.LastChange] and [Topic.Current].
func (t *Topic) Hash(key string) uint64 { return maphash.String(t.seed, key) }

// LastChange returns what a stamp must cover to be current for a key.
func (t *Topic) LastChange(hash uint64) Stamp {
	if t.Bypassed() {
		return Stamp{Position: never}
	}
	h := t.history.Load()
	return Stamp{h.epoch, h.lastChange(hash)}
}

// Current is stamp.Covers(t.LastChange(hash)), but quicker while nothing changes.
func (t *Topic) Current(stamp Stamp, hash uint64) bool {
	h := t.history.Load()
	return stamp.epoch == h.epoch && !t.Bypassed() &&
		(stamp.Position >= h.latest.Load() || stamp.Position >= h.lastChange(hash))
}

// LastReset returns what a filter's stamp must cover for it to be right.
func (t *Topic) LastReset() Stamp {
	h := t.history.Load()
	return Stamp{h.epoch, h.reset.Load()}
}

// LastRebuild returns what a filter's stamp must cover for it to be both right and wanted.
func (t *Topic) LastRebuild() Stamp {
	h := t.history.Load()
	return Stamp{h.epoch, max(h.reset.Load(), h.rebuild.Load())}
}

// Adopt turns a position found in Redis into a stamp, if it is a position in this log. One from another
// database, or from history lost in a restore, is not.
func (t *Topic) Adopt(position int64) (Stamp, bool) {
	h := t.history.Load()
	return Stamp{h.epoch, position}, h.knows(position)
}

// Tap calls add with every key that changes after the returned stamp, before any reader can learn of it.
func (t *Topic) Tap(add func(key string)) (from Stamp, untap func()) {
	t.log.mu.Lock()
	defer t.log.mu.Unlock()
	t.taps = append(t.taps, &add)
	return t.Now(), func() {
		t.log.mu.Lock()
		defer t.log.mu.Unlock()
		t.taps = slices.DeleteFunc(t.taps, func(tap *func(string)) bool { return tap == &add })
	}
}

// own yields the kind and canonical key of each note that concerns the topic.
func (t *Topic) own(notes []note) func(yield func(Kind, string) bool) {
	return func(yield func(Kind, string) bool) {
		for _, n := range notes {
			if (n.topic == t.Name || n.topic == everyTopic) && !yield(n.kind, t.Canonical(n.key)) {
				return
			}
		}
	}
}

// The log calls the methods below with its mutex held.

func (t *Topic) mark(notes []note, position int64) {
	h := t.history.Load()
	for kind, key := range t.own(notes) {
		h.mark(kind, t.Hash(key), position)
		if kind == Change {
			for _, add := range t.taps {
				(*add)(key)
			}
		}
	}
}

func (t *Topic) advance(record []note) {
	t.mark(record, record[0].pos)
	t.history.Load().reach(record[0].pos)
}

func (t *Topic) restart(at Stamp, resetToCome bool) {
	h := newHistory(at)
	if resetToCome {
		h.mark(Reset, 0, at.Position+1)
	}
	t.history.Store(h)
}
