package changelog

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/clock"
)

// reports holds the last position that each peer has told of. The zero value is ready to use.
type reports struct {
	mu      sync.Mutex
	byPeer  map[int64]heard
	changed chan struct{} // closed at the next report; nil while nobody waits
}

type heard struct {
	position int64
	at       time.Duration
}

func (r *reports) note(peer, position int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byPeer == nil {
		r.byPeer = map[int64]heard{}
	}
	r.byPeer[peer] = heard{max(position, r.byPeer[peer].position), clock.Now()}
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// of returns what was last heard of peer, and a channel that is closed at anybody's next report.
func (r *reports) of(peer int64) (heard, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.byPeer[peer], r.changed
}

// await returns when peer has reported position, or at the deadline.
func (r *reports) await(peer, position int64, deadline time.Duration) {
	expired := time.After(deadline - clock.Now())
	for last, changed := r.of(peer); last.position < position; last, changed = r.of(peer) {
		select {
		case <-changed:
		case <-expired:
			return
		}
	}
}

// keepOnly drops the reports of those who are not among peers, and have been silent for a while.
func (r *reports) keepOnly(peers []registration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byPeer, func(id int64, last heard) bool {
		return clock.Now()-last.at > lease && !slices.ContainsFunc(peers, func(peer registration) bool { return peer.id == id })
	})
}

// latest returns when any peer that is still running was last heard of.
func (r *reports) latest() (at time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, last := range r.byPeer {
		if last.position != goodbye {
			at = max(at, last.at)
		}
	}
	return at
}
