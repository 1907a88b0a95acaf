package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/personsvc/personsvc/cachex/internal/change"
	"github.com/personsvc/personsvc/cachex/internal/store"
)

// A definition is what information_schema says of a table.
type definition struct {
	columns     []column
	foreignKeys []foreignKey
	hidden      bool // from our account
}

type foreignKey struct {
	name               string
	parent             tableName
	columns, refers    []string
	onDelete, onUpdate string
}

// load reads the definitions, if they are stale, and works out each table's rules.
func (s *schema) load(ctx context.Context, db *sql.Conn, logger *slog.Logger) (err error) {
	if !s.stale {
		return nil
	}
	if s.database, err = store.SelectOne[string](ctx, db, "SELECT DATABASE()"); err != nil {
		return err
	}
	definitions := map[tableName]*definition{}
	var due []tableName
	for _, source := range s.sources {
		due = append(due, tableName{s.database, source.Table})
	}
	for ; len(due) > 0; due = due[1:] {
		if name := due[0]; definitions[name] == nil {
			if definitions[name], err = describe(ctx, db, name); err != nil {
				return err
			}
			for _, key := range definitions[name].foreignKeys {
				if acts(key.onDelete) || acts(key.onUpdate) {
					due = append(due, key.parent)
				}
			}
		}
	}
	if err := s.readVersions(ctx, db); err != nil {
		return err
	}
	s.tables, s.inbox, s.anyOther = map[tableName]*table{}, &table{}, nil
	for _, topic := range s.topics {
		p := planner{schema: s, definitions: definitions, topic: topic, logger: logger, seen: map[string]bool{}}
		p.plan(s.sources[topic])
	}
	if s.anyOther != nil {
		for _, t := range s.tables {
			t.rules = append(t.rules, s.anyOther.rules...)
		}
	}
	s.stale, s.doubted = false, false
	return nil
}

func describe(ctx context.Context, db *sql.Conn, name tableName) (*definition, error) {
	// This waits for DDL that is in the binary log but has yet to commit, which information_schema does not.
	_, err := db.ExecContext(ctx, "SHOW CREATE TABLE "+store.Quote(name.database)+"."+store.Quote(name.table))
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		switch refusal.Number {
		case 1049, 1146: // no such database, no such table
			return &definition{}, nil
		case 1044, 1142: // access denied to the database, to the table
			return &definition{hidden: true}, nil
		}
	}
	if err != nil {
		return nil, err
	}

	type numbered struct {
		column
		number int
	}
	columns, err := store.Select(ctx, db, func(c *numbered) []any {
		return []any{&c.number, &c.name, &c.dataType, &c.fullType, &c.charset, &c.bytes, &c.generated}
	}, `SELECT ordinal_position, column_name, data_type, column_type, COALESCE(character_set_name, ''),
  COALESCE(character_octet_length, 0), COALESCE(generation_expression, '') <> ''
FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`, name.database, name.table)
	if err != nil {
		return nil, err
	}
	var d definition
	for _, c := range columns {
		d.columns = append(append(d.columns, make([]column, max(0, c.number-1-len(d.columns)))...), c.column) // a gap is a hidden column
	}

	type link struct {
		foreignKey
		column, refers string
	}
	links, err := store.Select(ctx, db, func(l *link) []any {
		return []any{&l.name, &l.parent.database, &l.parent.table, &l.column, &l.refers, &l.onDelete, &l.onUpdate}
	}, `SELECT k.constraint_name, k.referenced_table_schema, k.referenced_table_name, k.column_name, k.referenced_column_name,
  COALESCE(r.delete_rule, 'CASCADE'), COALESCE(r.update_rule, 'CASCADE')
FROM information_schema.key_column_usage AS k LEFT JOIN information_schema.referential_constraints AS r
  ON r.constraint_schema = ? AND r.table_name = ? AND r.constraint_name = k.constraint_name
WHERE k.table_schema = ? AND k.table_name = ? AND k.referenced_table_name IS NOT NULL
ORDER BY k.constraint_name, k.ordinal_position`, name.database, name.table, name.database, name.table)
	for _, l := range links {
		if n := len(d.foreignKeys); n == 0 || d.foreignKeys[n-1].name != l.name {
			d.foreignKeys = append(d.foreignKeys, l.foreignKey)
		}
		key := &d.foreignKeys[len(d.foreignKeys)-1]
		key.columns, key.refers = append(key.columns, l.column), append(key.refers, l.refers)
	}
	return &d, err
}

// indexes returns where the named columns are, or nil unless all are there.
func (d *definition) indexes(names []string) (found []int) {
	for _, name := range names {
		i := slices.IndexFunc(d.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
		if i < 0 {
			return nil
		}
		found = append(found, i)
	}
	return found
}

func acts(rule string) bool { return rule != "RESTRICT" && rule != "NO ACTION" }

// A planner makes the rules of one source. InnoDB carries out cascades by itself, so the binary log has only
// the row that began one, and the rules must cover the source's ancestors.
type planner struct {
	*schema
	definitions map[tableName]*definition
	topic       string
	logger      *slog.Logger
	seen        map[string]bool
}

const cascaded = "a foreign key may have cascaded to rows whose keys are not in the binary log"

func (p *planner) plan(source change.Source) {
	name := tableName{p.database, source.Table}
	d := p.definitions[name]
	own := rule{actions: inserted | updated | deleted, key: d.indexes(source.Key), kind: change.Reset}
	if len(source.Key) > 0 {
		own.reason = "the table's key columns are missing, or hidden from this account"
	}
	p.add(name, own)
	for _, key := range d.foreignKeys {
		p.follow(key, acts(key.onDelete), acts(key.onUpdate), p.keyInParent(d, source.Key, key), source)
	}
}

// keyInParent returns the parent's columns that hold the source's key, if it has them all.
func (p *planner) keyInParent(child *definition, sourceKey []string, key foreignKey) []int {
	parent := p.definitions[key.parent]
	var names []string
	for _, name := range sourceKey {
		i := slices.IndexFunc(key.columns, func(column string) bool { return strings.EqualFold(column, name) })
		if i < 0 || parent == nil {
			return nil
		}
		names = append(names, key.refers[i])
	}
	if names == nil {
		return nil
	}
	theirs, ours := parent.indexes(names), child.indexes(sourceKey)
	for i, at := range theirs {
		if c := parent.columns[at]; ours == nil || !c.comparesExactly() && (c.dataType != "binary" || c.fullType != child.columns[ours[i]].fullType) {
			return nil
		}
	}
	return theirs
}

// follow adds rules for deletes or updates of a foreign key's parent, and for whatever can cause those unlogged.
func (p *planner) follow(key foreignKey, deletes, updates bool, keyColumns []int, source change.Source) {
	if !deletes && !updates {
		return
	}
	parent := p.definitions[key.parent]
	if deletes {
		r := rule{actions: deleted, key: keyColumns, kind: change.Flush, reason: cascaded}
		if len(source.Key) == 0 {
			r.kind = change.Reset
		}
		p.add(key.parent, r)
	}
	if updates {
		p.add(key.parent, rule{actions: updated, when: parent.indexes(key.refers), key: keyColumns, kind: change.Reset, reason: cascaded})
	}
	if parent.hidden {
		p.suspectEveryTable(key.parent)
	}
	for _, next := range parent.foreignKeys {
		// The parent's rows go with a cascading delete. Its columns change with an update, or with SET NULL.
		shared := updates && slices.ContainsFunc(next.columns, func(column string) bool {
			return slices.ContainsFunc(key.refers, func(refers string) bool { return strings.EqualFold(refers, column) })
		})
		nextDeletes := deletes && next.onDelete == "CASCADE" || shared && acts(next.onDelete)
		nextUpdates := shared && acts(next.onUpdate)
		if id := fmt.Sprint(key.parent, next.name, nextDeletes, nextUpdates); !p.seen[id] {
			p.seen[id] = true
			p.follow(next, nextDeletes, nextUpdates, nil, source)
		}
	}
}

func (p *planner) add(name tableName, r rule) {
	r.topic = p.topic
	t, columns := p.tables[name.folded()], p.definitions[name].columns
	if t == nil {
		t = &table{columns: columns}
		p.tables[name.folded()] = t
	}
	if !slices.Equal(t.columns, columns) { // two tables whose names differ only in case
		r.key, r.when, r.kind = nil, nil, change.Reset
	}
	if t.rules = append(t.rules, r); !slices.Contains(t.dependents, p.topic) {
		t.dependents = append(t.dependents, p.topic)
	}
}

func (p *planner) suspectEveryTable(hidden tableName) {
	p.logger.Warn("a foreign key cascades from a table that this account cannot see, so an update or delete in any table resets the cache; grant SELECT on it",
		"source", p.topic, "table", hidden.database+"."+hidden.table)
	if p.anyOther == nil {
		p.anyOther = &table{}
	}
	p.anyOther.rules = append(p.anyOther.rules, rule{topic: p.topic, actions: updated | deleted, kind: change.Reset})
}
