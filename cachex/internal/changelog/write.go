package changelog

import (
	"context"
	"database/sql"
	"slices"
	"strings"
)

// An Execer is a database, a connection or a transaction.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// noKey is the keys of a single note that concerns no row.
var noKey = []string{""}

// Record notes in tx that the rows with these keys changed.
func (t *Topic) Record(ctx context.Context, tx Execer, keys []string) error {
	if len(keys) > bulkRows {
		return writeNotes(ctx, tx, Reset, t.Name, noKey)
	}
	return writeNotes(ctx, tx, Change, t.Name, keys)
}

// Append commits one note of a kind that concerns no row.
func (t *Topic) Append(ctx context.Context, kind Kind) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	return writeNotes(ctx, t.log.DB, kind, t.Name, noKey)
}

// AppendChanges is Record in a transaction of its own.
func (t *Topic) AppendChanges(ctx context.Context, keys []string) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	return t.Record(ctx, t.log.DB, keys)
}

func writeNotes(ctx context.Context, db Execer, kind Kind, topic string, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	args := make([]any, 0, 3*len(keys))
	for _, key := range keys {
		args = append(args, int64(kind), topic, []byte(key))
	}
	rows := strings.Join(slices.Repeat([]string{"(?, ?, ?)"}, len(keys)), ", ")
	_, err := db.ExecContext(ctx, insertNote+" VALUES "+rows, args...)
	return err
}
