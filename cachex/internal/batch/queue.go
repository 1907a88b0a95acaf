// Package batch lets concurrent callers share round trips. A batch is whatever gathered while the last one
// was out, so a lone caller waits for no timer.
package batch

import (
	"runtime"
	"sync"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/clock"
)

// linger is how long a worker holds back while another's batch is out. If that one is quick, it comes back
// for a larger batch, and the round trip is saved. If it is slow, it holds nobody up for longer than this.
const linger = time.Millisecond

// A Queue hands items, in batches, to a fixed number of workers.
type Queue[T any] struct {
	workers, size int
	running       sync.WaitGroup

	mu     sync.Mutex
	wake   sync.Cond
	items  []T
	moved  time.Duration // when the queue last became non-empty or gave out a batch
	idle   int
	waking bool // a worker is on its way, and will take what is added meanwhile
	shared bool // the last batch held several items
	closed bool
}

// NewQueue starts workers that each call run with at most size items at a time. run owns its slice.
func NewQueue[T any](workers, size int, run func([]T)) *Queue[T] {
	q := &Queue[T]{workers: workers, size: size}
	q.wake.L = &q.mu
	for range workers {
		q.running.Go(func() {
			for items := q.take(); len(items) > 0; items = q.take() {
				run(items)
			}
		})
	}
	return q
}

// Add queues items, and reports false if the queue is closed.
func (q *Queue[T]) Add(items ...T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	if len(q.items) == 0 {
		q.moved = clock.Now()
	}
	q.items = append(q.items, items...)
	q.wakeOne()
	return true
}

func (q *Queue[T]) wakeOne() {
	if len(q.items) > 0 && q.idle > 0 && !q.waking {
		q.waking = true
		q.wake.Signal()
	}
}

// take waits for a batch. It returns none once the queue is closed and empty.
func (q *Queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.items) == 0 && !q.closed {
		q.idle++
		q.wake.Wait()
		q.idle--
		q.gather()
		q.waking = false
	}
	n := min(len(q.items), q.size)
	items := q.items[:n:n]
	if q.items = q.items[n:]; len(q.items) == 0 {
		q.items = nil
	}
	q.moved, q.shared = clock.Now(), n > 1
	q.wakeOne()
	return items
}

// gather gives a small batch the chance to grow, when there are signs that it will.
func (q *Queue[T]) gather() {
	othersOut := q.idle < q.workers-1
	if lone := !q.shared && len(q.items) == 1; lone || len(q.items) >= q.size/10 {
		return
	}
	q.mu.Unlock()
	defer q.mu.Lock()
	if othersOut {
		time.Sleep(linger)
	} else {
		runtime.Gosched() // goroutines that are ready to run may be about to add to it
	}
}

// Backlog returns how many items are waiting, and for how long no worker has come for them.
func (q *Queue[T]) Backlog() (items int, stalled time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) == 0 {
		return 0, 0
	}
	return len(q.items), clock.Now() - q.moved
}

// HasIdleWorker reports whether an item added now would be taken at once.
func (q *Queue[T]) HasIdleWorker() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.idle > 0
}

// Close lets the workers finish what is queued, and waits for them.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	q.closed = true
	q.wake.Broadcast()
	q.mu.Unlock()
	q.running.Wait()
}
