package triggers

import (
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/personsvc/personsvc/cachex/internal/change"
	"github.com/personsvc/personsvc/cachex/internal/store"
)

type trigger struct{ name, sql string }

// namePrefix has a checksum because the names of triggers ignore case, and topics do not.
func namePrefix(source change.Source) string {
	return fmt.Sprintf("cachex %s %08x ", source.Topic(), crc32.ChecksumIEEE([]byte(source.Topic())))
}

type column struct {
	name      string
	fallback  string // the default that REPLACE stores for a NULL, or NULL
	generated bool
}

// value is the SQL for what a write is about to store.
func (c column) value() string {
	if c.fallback == "NULL" {
		return "NEW." + store.Quote(c.name)
	}
	return "coalesce(NEW." + store.Quote(c.name) + ", " + c.fallback + ")"
}

// triggersFor returns the triggers that a source needs, given the table's present indexes.
func triggersFor(ctx context.Context, db *sql.Conn, source change.Source) ([]trigger, error) {
	columns, err := store.Select(ctx, db, func(c *column) []any { return []any{&c.name, &c.fallback, &c.generated} },
		`SELECT name, coalesce(CASE WHEN "notnull" THEN dflt_value END, 'NULL'), hidden > 1 FROM pragma_table_xinfo(?)`, source.Table)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("there is no table %q", source.Table)
	}
	for _, name := range source.Key {
		if !slices.ContainsFunc(columns, func(c column) bool { return strings.EqualFold(c.name, name) }) {
			return nil, fmt.Errorf("there is no column %q", name) // SQLite would find out only when a write fails
		}
	}
	table, topic := store.Quote(source.Table), "'"+strings.ReplaceAll(source.Topic(), "'", "''")+"'"
	on := func(when, event string, body ...string) trigger {
		name := namePrefix(source) + strings.ToLower(when+" "+event)
		return trigger{name, fmt.Sprintf("CREATE TRIGGER %s %s %s ON %s BEGIN\n  %s;\nEND", store.Quote(name), when, event, table, strings.Join(body, ";\n  "))}
	}
	// reset replaces the topic's last one, so that they do not pile up. It has a new id, so a reader that is
	// just taking the last one does not delete it.
	reset := func(condition string) string {
		return fmt.Sprintf("DELETE FROM cachex_inbox WHERE kind = %[1]d AND topic = %[2]s AND %[3]s;\n  "+
			"INSERT INTO cachex_inbox (kind, topic, row_key) SELECT %[1]d, %[2]s, '' WHERE %[3]s", change.Reset, topic, condition)
	}
	if len(source.Key) == 0 {
		return []trigger{on("AFTER", "INSERT", reset("1")), on("AFTER", "UPDATE", reset("1")), on("AFTER", "DELETE", reset("1"))}, nil
	}

	// A full inbox takes a reset in place of keys, which bounds it while no instance runs.
	full := fmt.Sprintf("coalesce((SELECT max(id) FROM cachex_inbox) - (SELECT min(id) FROM cachex_inbox), 0) >= %d", change.MaxPending)
	post := func(row, from, condition string) string {
		return fmt.Sprintf("INSERT INTO cachex_inbox (kind, topic, row_key) SELECT %d, %s, %s%s WHERE %s AND %[3]s IS NOT NULL AND NOT %[6]s",
			change.Row, topic, keyOf(row, source.Key), from, condition, full)
	}
	keyChanged := keyOf("OLD.", source.Key) + " IS NOT " + keyOf("NEW.", source.Key) + " COLLATE BINARY"
	triggers := []trigger{
		on("AFTER", "INSERT", post("NEW.", "", "1"), reset(full)),
		on("AFTER", "UPDATE", post("NEW.", "", "1"), post("OLD.", "", keyChanged), reset(full)),
		on("AFTER", "DELETE", post("OLD.", "", "1"), reset(full)),
	}

	// REPLACE deletes the rows in its way without firing a trigger, so their keys are posted beforehand.
	conflicts, err := conflictsOf(ctx, db, source, columns)
	if len(conflicts) > 0 {
		var body []string
		// A generated column of NEW is computed from only those others that some trigger names.
		if slices.ContainsFunc(columns, func(c column) bool { return c.generated }) {
			body = append(body, "SELECT "+newRow(columns))
		}
		for _, conflict := range conflicts {
			body = append(body, post("", " FROM "+table, conflict))
		}
		triggers = append(triggers, on("BEFORE", "INSERT", body...), on("BEFORE", "UPDATE", body...))
	}
	return triggers, err
}

// keyOf is the SQL for a row's key, in the form of [change.AppendKeyPart].
func keyOf(row string, columns []string) string {
	if len(columns) == 1 {
		return row + store.Quote(columns[0])
	}
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = fmt.Sprintf("length(CAST(%[1]s AS BLOB)) || ':' || %[1]s", row+store.Quote(column))
	}
	return "(" + strings.Join(parts, " || ") + ")"
}
