package binlog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/personsvc/personsvc/cachex/internal/change"
)

// A position is a file of the binary log, and an offset in it.
type position struct {
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
}

// before takes it that the files' names differ only in their number, which may grow by a digit.
func (p position) before(other position) bool {
	return cmp.Or(cmp.Compare(len(p.File), len(other.File)), cmp.Compare(p.File, other.File), cmp.Compare(p.Offset, other.Offset)) < 0
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Offset) }

// A place is a position, with what shows that it still means the same. Only one between two transactions is saved.
type place struct {
	position
	Server string `json:"server"`
	// Created is when the file was begun. After a reset of the binary log, another file has its name.
	Created uint32 `json:"created"`
	// Lineage is drawn whenever reading starts afresh. Places of different lineages have no order.
	Lineage int64 `json:"lineage"`
}

// A backlog is the transactions that have been read, and that the change log lacks.
type backlog struct {
	from, end place // from is the change log's place
	changes   change.Batch
	inbox     []int64
	parts     []part
}

// A part says how much of a backlog came from one transaction.
type part struct {
	end            position
	changes, inbox int
}

func (b *backlog) add(t transaction, end place) {
	b.end = end
	if len(t.changes) == 0 {
		return
	}
	// A run of like transactions, such as resets, is kept once.
	if n := len(b.parts); n > 0 && len(t.inbox) == 0 && slices.Equal(t.changes, b.changes[len(b.changes)-b.parts[n-1].changes:]) {
		if last := &b.parts[n-1]; last.end.before(end.position) {
			last.end = end.position
		}
		return
	}
	b.changes, b.inbox = append(b.changes, t.changes...), append(b.inbox, t.inbox...)
	b.parts = append(b.parts, part{end.position, len(t.changes), len(t.inbox)})
}

// addLate adds changes that come from no transaction. An append with the present end may be under way without
// them, so only a later place shows that the change log has them.
func (b *backlog) addLate(changes change.Batch) {
	end, beyond := b.end, b.end
	beyond.Offset++
	b.add(transaction{changes: changes}, beyond)
	b.end = end
}

// moveTo drops what the change log has by now. It reports false if the backlog does not lead on from there,
// because another reader started afresh or is further, or because the log was restored.
func (b *backlog) moveTo(saved place) bool {
	if saved == b.from {
		return true
	}
	movedBack := saved.Lineage == b.from.Lineage && saved.before(b.from.position)
	farAhead := b.end.before(saved.position) && (saved.File != b.end.File || saved.Offset-b.end.Offset > 1<<20)
	if saved.Lineage != b.end.Lineage || movedBack || farAhead {
		return false
	}
	b.from = saved
	b.trim()
	return true
}

func (b *backlog) trim() {
	for len(b.parts) > 0 && b.from.Lineage == b.end.Lineage && !b.from.before(b.parts[0].end) {
		b.changes, b.inbox, b.parts = b.changes[b.parts[0].changes:], b.inbox[b.parts[0].inbox:], b.parts[1:]
	}
	if len(b.parts) == 0 {
		b.changes, b.inbox, b.parts = nil, nil, nil
	}
}
