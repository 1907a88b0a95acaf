package changelog

import (
	"context"
	"errors"
)

// maxBackfill is the most notes that a starting instance replays. Entries stamped earlier are reloaded.
const maxBackfill = 200_000

// ErrSuperseded says that the log cannot bring a filter up to date, so it must be built again.
var ErrSuperseded = errors.New("the change log does not lead from the filter to the present")

// eachRecord reads the records in (after, upTo] from the table. Pruning may have left gaps.
func (l *Log) eachRecord(ctx context.Context, s *session, after, upTo int64, visit func(record []note)) error {
	for more := true; more && after < upTo; {
		p, err := on(s, func(ctx context.Context, s *session) (*page, error) { return l.readPage(ctx, s, after) })(ctx)
		if err != nil {
			return err
		}
		for record := range records(p.notes) {
			if after = record[0].pos; after <= upTo {
				visit(record)
			}
		}
		more = p.truncated && len(p.notes) > 0
	}
	return nil
}

// backfill teaches h the latest stretch of the log that leads to upTo without a gap.
func (t *Topic) backfill(ctx context.Context, s *session, h *history, upTo int64) error {
	after, err := on(s, func(ctx context.Context, s *session) (int64, error) {
		return selectOne[int64](ctx, s, "SELECT (SELECT pos FROM "+s.dialect.byPosition+" WHERE pos > 0 ORDER BY pos DESC LIMIT 1 OFFSET ?)", maxBackfill)
	})(ctx)
	if err != nil {
		return err
	}
	var positions []int64
	err = t.log.eachRecord(ctx, s, after, upTo, func(record []note) {
		if prev := record[0].prev; len(positions) == 0 || positions[len(positions)-1] != prev {
			positions = append(positions[:0], prev)
		}
		positions = append(positions, record[0].pos)
		for kind, key := range t.own(record) {
			h.mark(kind, t.Hash(key), record[0].pos)
		}
	})
	h.extendBack(positions)
	return err
}

// Replay calls add with every key that changed after one position and up to a later one. It returns
// [ErrSuperseded] if the first is not in the log, or if a reset or a rebuild lies between them.
func (t *Topic) Replay(ctx context.Context, after int64, upTo Stamp, add func(key string)) error {
	s := t.log.newSession()
	defer s.close()
	reached, whole := after, true
	err := t.log.eachRecord(ctx, s, after, upTo.Position, func(record []note) {
		whole = whole && record[0].prev == reached
		reached = record[0].pos
		for kind, key := range t.own(record) {
			whole = whole && kind == Change
			add(key)
		}
	})
	if err == nil && (!whole || reached != upTo.Position) {
		return ErrSuperseded
	}
	return err
}
