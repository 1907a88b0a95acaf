package changelog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// maxRecord is the most notes that share one position.
	maxRecord = 4096
	// maxPage is the most sequenced notes that one read returns. A page always holds a whole record.
	maxPage = 2 * maxRecord
)

// A Kind says what a note means. The numbers are stored.
type Kind int8

// The kinds of note.
const (
	Change  Kind = iota // the row with the note's key changed
	Reset               // anything may have changed
	Rebuild             // the filter is to be built again
)

// everyTopic is the topic of a note that concerns them all.
const everyTopic = ""

// A note is a row of cachex_changes. It is pending until it is given a position. The notes that share
// one are a record, and each record names the one before it, so a reader can tell that it missed nothing.
type note struct {
	id        int64
	pos, prev int64
	kind      Kind
	topic     string
	key       string
}

// A registration is a row of cachex_instances that has not expired.
type registration struct {
	id        int64
	window    time.Duration
	remaining time.Duration
}

// A page is what one statement, and so one snapshot, saw of the log after some position.
type page struct {
	logID       int64 // differs when the tables have been made anew
	head, clock int64
	notes       []note // whole records, oldest first
	truncated   bool   // there are more records
	pending     []note
	instances   []registration
}

// backlogged reports that there may be more pending notes than the page shows.
func (p *page) backlogged() bool { return len(p.pending) == maxRecord }

// follows reports whether the page continues, without a gap, a log that ended at position.
func (p *page) follows(position int64) bool {
	for record := range records(p.notes) {
		if record[0].prev != position {
			return false
		}
		position = record[0].pos
	}
	return p.truncated || position == p.head
}

// prunedPast reports whether all that the page holds comes after a gap that begins at position.
func (p *page) prunedPast(position int64) bool {
	if len(p.notes) == 0 {
		return p.head > position
	}
	return p.notes[0].prev > position
}

// records splits notes where their position changes.
func records(notes []note) func(yield func([]note) bool) {
	return func(yield func([]note) bool) {
		for from, to := 0, 0; from < len(notes); from = to {
			for to < len(notes) && notes[to].pos == notes[from].pos {
				to++
			}
			if !yield(notes[from:to]) {
				return
			}
		}
	}
}

// The first column of the page query tells its rows apart.
const (
	headRow = iota
	noteRow
	instanceRow
)

func pageQuery(d *Dialect) string {
	notes := func(where string, limit int) string {
		return fmt.Sprintf(d.limited, fmt.Sprintf(
			"SELECT %d, id, pos, prev, kind, topic, row_key FROM %s WHERE %s LIMIT %d", noteRow, d.byPosition, where, limit))
	}
	return fmt.Sprintf(`SELECT %[1]d, log_id, pos, %[3]s, 0, '', NULL FROM cachex_head
UNION ALL SELECT %[2]d, id, window_us, expires_us - %[3]s, 0, '', NULL FROM cachex_instances WHERE expires_us > %[3]s
UNION ALL %[4]s
UNION ALL %[5]s`, headRow, instanceRow, d.clock, notes("pos > ? ORDER BY pos", maxPage), notes("pos = 0 ORDER BY id", maxRecord))
}

func (l *Log) readPage(ctx context.Context, s *session, after int64) (*page, error) {
	statement, err := s.statement(ctx, l.pageQuery)
	if err != nil {
		return nil, err
	}
	rows, err := statement.QueryContext(ctx, after)
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	var (
		p   page
		tag int
		n   note
		key sql.NullString
	)
	for rows.Next() {
		if err := rows.Scan(&tag, &n.id, &n.pos, &n.prev, &n.kind, &n.topic, &key); err != nil {
			return nil, err
		}
		switch n.key = key.String; {
		case tag == headRow:
			p.logID, p.head, p.clock = n.id, n.pos, n.prev
		case tag == instanceRow:
			p.instances = append(p.instances, registration{n.id, microseconds(n.pos), microseconds(n.prev)})
		case n.pos == 0:
			p.pending = append(p.pending, n)
		default:
			p.notes = append(p.notes, n)
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	if p.head == 0 {
		return nil, errors.New("cachex_head has lost its row")
	}
	p.keepWholeRecords()
	return &p, nil
}

// keepWholeRecords drops a last record that the limit may have cut, and any past the head, which a
// restore that is under way can leave.
func (p *page) keepWholeRecords() {
	slices.SortFunc(p.notes, func(a, b note) int { return cmp.Compare(a.pos, b.pos) }) // a UNION keeps no order
	end := p.head + 1
	if len(p.notes) == maxPage && p.notes[maxPage-1].pos <= p.head {
		p.truncated, end = true, p.notes[maxPage-1].pos
	}
	p.notes = slices.DeleteFunc(p.notes, func(n note) bool { return n.pos >= end })
}

func microseconds(n int64) time.Duration { return time.Duration(n) * time.Microsecond }
