package changelog

import (
	"math"
	"slices"
	"sync"

	"github.com/personsvc/personsvc/cachex/internal/clock"
)

const (
	slotBits     = 20
	maxPositions = 1 << 20
)

// A Stamp is a position in the log, as one instance knows it. The epoch counts the times that the instance
// has had to start over, and stamps of different epochs have no order.
type Stamp struct {
	epoch    uint32
	Position int64
}

// Covers reports whether what was loaded at s includes the given change.
func (s Stamp) Covers(change Stamp) bool {
	return s.epoch == change.epoch && s.Position >= change.Position
}

// never is the position of a change that no stamp covers.
const never = math.MaxInt64

// A history is what an instance remembers of one topic, in bounded memory. What it forgets or confuses
// makes a change look later than it was, which costs a reload and never a stale read.
type history struct {
	epoch                  uint32
	position               clock.Mark[int64]
	latest, reset, rebuild clock.Mark[int64] // latest is the last change of any key, or reset

	// Each key has two slots, shared with other keys, and moves both. The earlier one bounds its last change.
	slots *[1 << slotBits]clock.Mark[int64]

	mu        sync.RWMutex
	positions []int64 // ascending, and without a gap up to position
}

func newHistory(at Stamp) *history {
	h := &history{epoch: at.epoch, slots: new([1 << slotBits]clock.Mark[int64]), positions: []int64{at.Position}}
	h.position.Advance(at.Position)
	return h
}

func (h *history) slotsOf(hash uint64) (a, b *clock.Mark[int64]) {
	return &h.slots[hash%(1<<slotBits)], &h.slots[hash>>(64-slotBits)]
}

func (h *history) mark(kind Kind, hash uint64, position int64) {
	switch kind {
	case Change:
		a, b := h.slotsOf(hash)
		a.Advance(position)
		b.Advance(position)
	case Rebuild:
		h.rebuild.Advance(position)
		return
	default: // a kind that a later release adds is safest read as a reset
		h.reset.Advance(position)
	}
	h.latest.Advance(position)
}

func (h *history) lastChange(hash uint64) int64 {
	a, b := h.slotsOf(hash)
	return max(h.reset.Load(), min(a.Load(), b.Load()))
}

// reach moves to the next position, once its record has been marked.
func (h *history) reach(position int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.positions) >= maxPositions {
		h.positions = slices.Clone(h.positions[len(h.positions)-maxPositions*3/4:])
	}
	h.positions = append(h.positions, position)
	h.position.Advance(position)
}

// extendBack adds earlier positions, whose records have been marked, if they end where the known ones begin.
func (h *history) extendBack(earlier []int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(earlier) > 0 && earlier[len(earlier)-1] == h.positions[0] {
		h.positions = append(earlier, h.positions[1:]...)
	}
}

func (h *history) knows(position int64) bool {
	if position == h.position.Load() {
		return true
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	_, found := slices.BinarySearch(h.positions, position)
	return found
}
