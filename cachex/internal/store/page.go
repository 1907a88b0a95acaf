package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/change"
	"github.com/personsvc/personsvc/cachex/internal/protocol"
)

const (
	// maxPage is the most records that one read returns.
	maxPage = 256
	// maxInbox is the most rows of the inbox that one read returns.
	maxInbox = 20_000
)

// A Page is what one statement, and so one snapshot, saw of the tables.
type Page struct {
	protocol.Page
	Clock  int64
	Server string
	// Place is what the reader saved with the head, and Sources what each member registered.
	Place   []byte
	Sources [][]byte

	// Inbox is empty unless it was asked for. InboxIDs has the id of each of its changes.
	Inbox    change.Batch
	InboxIDs []int64
}

// InboxOverflows reports that the inbox may hold more than the page shows.
func (p *Page) InboxOverflows() bool { return len(p.Inbox) == maxInbox }

// The first column of the page query tells its rows apart.
const (
	formatRow = iota
	headRow
	memberRow
	recordRow
	inboxRow
)

var pageQueries = map[*Dialect][2]string{MySQL: MySQL.pageQueries(), SQLite: SQLite.pageQueries()}

// pageQueries returns the query without the inbox, and with it.
func (d *Dialect) pageQueries() [2]string {
	limited := func(format string, args ...any) string {
		return "\nUNION ALL " + fmt.Sprintf(d.limited, fmt.Sprintf(format, args...))
	}
	query := fmt.Sprintf("SELECT %d, version, log_id, %s, %s, NULL FROM cachex_format", formatRow, d.clock, d.server) +
		fmt.Sprintf("\nUNION ALL SELECT %d, id, window_us, expires_us - %[2]s, sources, NULL FROM cachex_members WHERE expires_us > %[2]s", memberRow, d.clock) +
		limited("SELECT %d, pos, prev, entries, place, NULL FROM cachex_log ORDER BY pos DESC LIMIT 1", headRow) +
		limited("SELECT %d, pos, prev, entries, changes, NULL FROM cachex_log WHERE pos > ? ORDER BY pos LIMIT %d", recordRow, maxPage)
	return [2]string{query, query + limited("SELECT %d, id, kind, 0, topic, row_key FROM cachex_inbox ORDER BY id LIMIT %d", inboxRow, maxInbox)}
}

// ReadPage reads the records after a position. It only reads, so it works on a database that is read-only or
// locked for a backup.
func (c *Conn) ReadPage(ctx context.Context, after int64, withInbox bool) (*Page, error) {
	query := pageQueries[c.dialect][0]
	if withInbox {
		query = pageQueries[c.dialect][1]
	}
	statement, err := c.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := statement.QueryContext(ctx, after)
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	var (
		p                         Page
		tag                       int
		first, second, third, had int64
		data, key                 []byte
	)
	for rows.Next() {
		if err := rows.Scan(&tag, &first, &second, &third, &data, &key); err != nil {
			return nil, err
		}
		switch tag {
		case formatRow:
			had, p.LogID, p.Clock, p.Server = first, second, third, string(data)
		case headRow:
			p.Head, p.Place = first, data
		case memberRow:
			p.Members = append(p.Members, protocol.Member{ID: protocol.ID(first), Window: microseconds(second), Lease: microseconds(third)})
			p.Sources = append(p.Sources, data)
		case recordRow:
			changes, err := change.Decode(data)
			if err != nil {
				changes = change.Batch{{Kind: change.Reset}}
			}
			p.Records = append(p.Records, protocol.Record{Position: first, Prev: second, Changes: changes})
		case inboxRow:
			p.Inbox = append(p.Inbox, change.Change{Kind: change.Kind(second), Topic: string(data), Key: string(key)})
			p.InboxIDs = append(p.InboxIDs, first)
		}
	}
	if err := cmp.Or(rows.Err(), requireFormat(had)); err != nil {
		return nil, err
	}
	if p.Head == 0 {
		return nil, errors.New("cachex_log is empty; migrating puts its first row back")
	}
	slices.SortFunc(p.Records, func(a, b protocol.Record) int { return cmp.Compare(a.Position, b.Position) }) // a UNION keeps no order
	return &p, nil
}

// PositionBefore returns a position after which the log holds about this many changes, or zero if it holds fewer.
func (c *Conn) PositionBefore(ctx context.Context, changes int) (int64, error) {
	return SelectOne[int64](ctx, c, `SELECT MAX(prev) FROM (SELECT prev, SUM(entries + 4) OVER (ORDER BY pos DESC) AS later
FROM (SELECT pos, prev, entries FROM cachex_log ORDER BY pos DESC LIMIT ?) AS latest) AS sums WHERE later >= ?`, changes/4, changes)
}

func microseconds(n int64) time.Duration { return time.Duration(n) * time.Microsecond }
