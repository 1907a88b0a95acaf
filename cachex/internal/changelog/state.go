package changelog

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/clock"
	"github.com/personsvc/personsvc/cachex/internal/protocol"
)

// state shares the protocol's instance between goroutines.
type state struct {
	id       protocol.ID
	instance *protocol.Instance

	mu       sync.Mutex
	changed  chan struct{} // closed at the next update; nil while nobody waits
	wantedAt time.Duration // when a read first waited for the log to pass its present position
}

func newState(id protocol.ID, window, grace time.Duration) *state {
	return &state{id: id, instance: protocol.New(id, window, grace)}
}

// look runs step, which changes nothing that anybody waits for.
func (s *state) look(step func(in *protocol.Instance, now time.Duration)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	step(s.instance, clock.Now())
}

// update runs step, and wakes those who wait.
func (s *state) update(step func(in *protocol.Instance, now time.Duration)) {
	s.look(func(in *protocol.Instance, now time.Duration) {
		step(in, now)
		if s.changed != nil {
			close(s.changed)
			s.changed = nil
		}
	})
}

// await returns once done does, or when ctx ends, or at the time that done last gave, whichever comes first.
func (s *state) await(ctx context.Context, done func(in *protocol.Instance, now time.Duration) (bool, time.Duration)) bool {
	var timer *time.Timer
	for {
		s.mu.Lock()
		now := clock.Now()
		ok, limit := done(s.instance, now)
		if ok || now >= limit {
			s.mu.Unlock()
			return ok
		}
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()

		if timer == nil {
			timer = time.NewTimer(limit - now)
		} else {
			timer.Reset(limit - now)
		}
		select {
		case <-changed:
		case <-timer.C:
		case <-ctx.Done():
			return false
		}
	}
}

// A trouble logs when a repeated job starts to fail, and when it works again.
type trouble struct {
	logger *slog.Logger
	what   string
	last   atomic.Pointer[error]
}

func (t *trouble) note(ctx context.Context, err error) {
	if err == nil {
		if t.last.Swap(nil) != nil {
			t.logger.Info("can " + t.what + " again")
		}
	} else if t.last.Swap(&err) == nil && ctx.Err() == nil {
		t.logger.Warn("cannot "+t.what, "error", err.Error()) // go-mysql's errors would print their stacks
	}
}

// err returns the error of the last run.
func (t *trouble) err() error {
	if last := t.last.Load(); last != nil {
		return *last
	}
	return nil
}
