package batch

import (
	"context"
	"errors"
	"sync"
)

// ErrClosed is the outcome of a round that was asked for after its runner stopped.
var ErrClosed = errors.New("closed")

// Rounds runs one job again and again, on demand. Unlike a singleflight, a caller never joins the run in
// progress: it shares the next one, so the work always begins after the caller asked for it.
type Rounds[T any] struct {
	wake chan struct{}

	mu      sync.Mutex
	next    *Round[T]
	stopped bool
}

// A Round is one run of the job.
type Round[T any] struct {
	done   chan struct{}
	result T
	err    error
}

// NewRounds returns Rounds that wait for a call of Run.
func NewRounds[T any]() *Rounds[T] {
	return &Rounds[T]{wake: make(chan struct{}, 1)}
}

// Run does the rounds until ctx ends.
func (r *Rounds[T]) Run(ctx context.Context, job func(context.Context) (T, error)) {
	for {
		select {
		case <-r.wake:
		case <-ctx.Done():
		}
		r.mu.Lock()
		round, stopped := r.next, ctx.Err() != nil
		r.next, r.stopped = nil, stopped
		r.mu.Unlock()

		if stopped {
			if round != nil {
				round.err = ErrClosed
				close(round.done)
			}
			return
		}
		round.result, round.err = job(ctx)
		close(round.done)
	}
}

// Start asks for a round and returns without waiting for it.
func (r *Rounds[T]) Start() *Round[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		refused := &Round[T]{done: make(chan struct{}), err: ErrClosed}
		close(refused.done)
		return refused
	}
	if r.next == nil {
		r.next = &Round[T]{done: make(chan struct{})}
		r.wake <- struct{}{}
	}
	return r.next
}

// Do asks for a round and waits for its outcome.
func (r *Rounds[T]) Do(ctx context.Context) (T, error) { return r.Start().Wait(ctx) }

// Wait returns the round's outcome, or the context's error. The round goes on either way.
func (r *Round[T]) Wait(ctx context.Context) (T, error) {
	select {
	case <-r.done:
		return r.result, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}
