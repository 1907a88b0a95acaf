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

type trigger struct{ name, sql string }

func namePrefix(source change.Source) string { return "cachex " + source.Topic() + " " }

// triggersFor returns the triggers that a source needs, given the table's present indexes.
func triggersFor(ctx context.Context, db *sql.Conn, source change.Source) ([]trigger, error) {
	columns, err := store.Select(ctx, db, func(name *string) []any { return []any{name} }, "SELECT name FROM pragma_table_xinfo(?)", source.Table)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("there is no table %q", source.Table)
	}
	for _, name := range source.Key {
		if !slices.ContainsFunc(columns, func(column string) bool { return strings.EqualFold(column, name) }) {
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

var (
	// indexParts finds the terms of a CREATE INDEX, and its condition.
	indexParts = regexp.MustCompile(`(?is)\bON\b[^(]*\((.*?)\)\s*(?:WHERE\b(.*))?$`)
	sortOrder  = regexp.MustCompile(`(?i)\s(ASC|DESC)\s*(,|$)`)
)

// conflictsOf returns a condition for each way in which a row with another key can collide with NEW.
func conflictsOf(ctx context.Context, db *sql.Conn, source change.Source, columns []string) (conflicts []string, err error) {
	type index struct {
		terms, sql  string
		expressions bool
	}
	indexes, err := store.Select(ctx, db, func(i *index) []any { return []any{&i.terms, &i.expressions, &i.sql} }, `
SELECT coalesce(group_concat(printf('"%w" = NEW."%w" COLLATE "%w"', c.name, c.name, c.coll), ' AND '), ''), min(c.cid) < 0,
  coalesce((SELECT sql FROM sqlite_master WHERE name = i.name), '')
FROM pragma_index_list(?1) AS i, pragma_index_xinfo(i.name) AS c WHERE i."unique" AND c.key GROUP BY i.name
UNION ALL SELECT 'rowid = NEW.rowid', 0, '' FROM pragma_table_list(?1) WHERE NOT wr AND NOT EXISTS (
  SELECT 1 FROM pragma_table_info(?1) WHERE pk AND name = ?2 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'))
ORDER BY 1, 3`, source.Table, strings.Join(source.Key, ","))
	for _, i := range indexes {
		conflict, parts := i.terms, indexParts.FindStringSubmatch(strings.TrimSpace(i.sql))
		if i.expressions {
			if parts == nil {
				return nil, fmt.Errorf("cannot read the index %q", i.sql)
			}
			var row []string // NEW, under the names that the expressions use
			for _, column := range columns {
				if strings.Contains(strings.ToLower(parts[1]), strings.ToLower(column)) {
					row = append(row, fmt.Sprintf("NEW.%[1]s AS %[1]s", store.Quote(column)))
				}
			}
			conflict = fmt.Sprintf("(%[1]s\n) = (SELECT %[1]s\nFROM (SELECT %[2]s))", sortOrder.ReplaceAllString(parts[1], "$2"), strings.Join(append(row, "1"), ", "))
		}
		if parts != nil && parts[2] != "" { // a partial index is used only by a query that repeats its condition
			conflict += " AND (" + parts[2] + "\n)"
		}
		conflicts = append(conflicts, conflict)
	}
	return conflicts, err
}
