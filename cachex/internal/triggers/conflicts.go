package triggers

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/personsvc/personsvc/cachex/internal/change"
	"github.com/personsvc/personsvc/cachex/internal/store"
)

// An index is a unique one.
type index struct{ name, sql string }

// conflictsOf returns a condition for each way in which a row with another key can collide with NEW.
func conflictsOf(ctx context.Context, db *sql.Conn, source change.Source, columns []column) (conflicts []string, err error) {
	rowidIsOther, err := store.SelectOne[bool](ctx, db, `SELECT NOT wr AND NOT EXISTS (SELECT 1 FROM pragma_table_info(?1) WHERE pk AND name = ?2
  AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')) FROM pragma_table_list(?1)`, source.Table, strings.Join(source.Key, ","))
	if err != nil {
		return nil, err
	}
	if rowidIsOther {
		conflicts = append(conflicts, "rowid = NEW.rowid")
	}
	indexes, err := store.Select(ctx, db, func(i *index) []any { return []any{&i.name, &i.sql} },
		`SELECT name, coalesce((SELECT sql FROM sqlite_master WHERE name = i.name), '') FROM pragma_index_list(?) AS i WHERE "unique" ORDER BY name`, source.Table)
	for _, i := range indexes {
		conflict, err := i.conflict(ctx, db, columns)
		if err != nil {
			return nil, err
		}
		conflicts = append(conflicts, conflict)
	}
	return conflicts, err
}

var (
	// quotedOrComment matches both, so that a comment's mark inside quotes is not taken for one.
	quotedOrComment = regexp.MustCompile(`(?s)('[^']*'|"[^"]*"|\x60[^\x60]*\x60)|--[^\n]*|/\*.*?\*/`)
	// indexParts finds the terms of a CREATE INDEX, and its condition.
	indexParts = regexp.MustCompile(`(?is)\bON\b[^(]*\((.*?)\)\s*(?:WHERE\b(.*))?$`)
	sortOrder  = regexp.MustCompile(`(?i)\s(ASC|DESC)\s*(,|$)`)
)

func (i index) conflict(ctx context.Context, db *sql.Conn, columns []column) (conflict string, err error) {
	type term struct {
		column    int // negative for an expression
		collation string
	}
	terms, err := store.Select(ctx, db, func(t *term) []any { return []any{&t.column, &t.collation} },
		"SELECT cid, coll FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno", i.name)
	if err != nil {
		return "", err
	}
	parts := indexParts.FindStringSubmatch(quotedOrComment.ReplaceAllStringFunc(i.sql, func(found string) string {
		if found[0] == '-' || found[0] == '/' {
			return " "
		}
		return found
	}))
	switch {
	case !slices.ContainsFunc(terms, func(t term) bool { return t.column < 0 || t.column >= len(columns) }):
		equal := make([]string, len(terms))
		for n, t := range terms {
			equal[n] = store.Quote(columns[t.column].name) + " = " + columns[t.column].value() + " COLLATE " + store.Quote(t.collation)
		}
		conflict = strings.Join(equal, " AND ")
	case parts == nil:
		return "", fmt.Errorf("cannot read the index %q", i.name)
	default: // the expressions, on the table and on NEW
		unused := func(c column) bool { return !strings.Contains(strings.ToLower(parts[1]), strings.ToLower(c.name)) }
		conflict = fmt.Sprintf("(%[1]s) = (SELECT %[1]s FROM (SELECT %[2]s))",
			sortOrder.ReplaceAllString(parts[1], "$2"), newRow(slices.DeleteFunc(slices.Clone(columns), unused)))
	}
	if parts != nil && parts[2] != "" { // a partial index is used only by a query that repeats its condition
		conflict += " AND (" + parts[2] + ")"
	}
	return conflict, nil
}

// newRow lists what a write is about to store, under the columns' names.
func newRow(columns []column) string {
	values := []string{"1"}
	for _, c := range columns {
		values = append(values, c.value()+" AS "+store.Quote(c.name))
	}
	return strings.Join(values, ", ")
}
