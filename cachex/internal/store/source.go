package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/personsvc/personsvc/cachex/internal/change"
)

// A Column is one of a table's.
type Column struct {
	Name    string
	Primary bool
	// Integer says that it holds only integers, and Numeric that it can give them as such.
	Integer, Numeric bool
}

// Describe returns a table's name as the database spells it, and its columns.
func (c *Conn) Describe(ctx context.Context, table string) (string, []Column, error) {
	type found struct {
		name, proxy string
	}
	tables, err := Select(ctx, c, func(t *found) []any { return []any{&t.name, &t.proxy} }, c.dialect.findTable, table)
	if err != nil {
		return "", nil, err
	}
	if i := slices.IndexFunc(tables, func(t found) bool { return t.name == table }); i >= 0 {
		tables = tables[i : i+1]
	}
	switch {
	case len(tables) == 0:
		return "", nil, fmt.Errorf("there is no table %q that this account can see", table)
	case len(tables) > 1:
		return "", nil, fmt.Errorf("%q could mean the table %q or %q; spell it exactly", table, tables[0].name, tables[1].name)
	case tables[0].proxy != "":
		return "", nil, fmt.Errorf("%q is a %s; name the tables that hold its rows", table, tables[0].proxy)
	}
	columns, err := Select(ctx, c, func(c *Column) []any { return []any{&c.Name, &c.Primary, &c.Integer, &c.Numeric} }, c.dialect.listColumns, tables[0].name)
	return tables[0].name, columns, err
}

// Resolve spells a source as the database does, so that all instances give it one topic. It also returns the
// key's columns. With byPrimaryKey it fills in the key.
func (c *Conn) Resolve(ctx context.Context, source change.Source, byPrimaryKey bool) (change.Source, []Column, error) {
	table, columns, err := c.Describe(ctx, source.Table)
	if err != nil {
		return source, nil, err
	}
	var key []Column
	for _, name := range source.Key {
		i := slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 {
			return source, nil, fmt.Errorf("the table %q has no column %q", table, name)
		}
		key = append(key, columns[i])
	}
	if byPrimaryKey {
		if key = slices.DeleteFunc(columns, func(c Column) bool { return !c.Primary }); len(key) == 0 {
			return source, nil, fmt.Errorf("the table %q has no primary key", table)
		}
	}
	resolved := change.Source{Table: table}
	for _, column := range key {
		resolved.Key = append(resolved.Key, column.Name)
	}
	return resolved, key, nil
}

// Quote uses backticks, which SQLite takes too, and never mistakes for a string.
func Quote(identifier string) string { return "`" + strings.ReplaceAll(identifier, "`", "``") + "`" }
