package changelog

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"
)

// A fingerprinter reports whether all the named triggers are on table, and a text that changes when they
// are replaced. That text is empty if the account may not see it. Triggers go along with a table that is
// renamed, so after a swap they exist, but on the wrong one.
type fingerprinter func(ctx context.Context, s *session, table string, names [len(events)]string) (fingerprint string, present bool, err error)

// checkTriggers suspends caching while the topic's triggers are missing. When they are back, or are not
// the ones that were there before, rows may have changed unnoted, so it resets the topic.
func (t *Topic) checkTriggers(ctx context.Context, s *session) error {
	if t.Table == "" {
		return nil
	}
	var names [len(events)]string
	for i, event := range events {
		names[i] = triggerName(t.Name, event)
	}
	fingerprint, present, err := t.log.Dialect.fingerprint(ctx, s, t.Table, names)
	if err != nil {
		return err
	}
	if !present {
		if !t.unguarded.Swap(true) {
			t.log.Logger.Error("the change log's triggers are missing; nothing is cached until they are back", "cache", t.Name, "table", t.Table)
		}
		return nil
	}
	known, err := selectOne[string](ctx, s, "SELECT MAX(fingerprint) FROM cachex_topics WHERE topic = ?", t.Name)
	if err != nil {
		return err
	}
	if !t.unguarded.Load() && (fingerprint == "" || fingerprint == known) {
		return nil
	}

	t.unguarded.Store(true)
	if err := writeNotes(ctx, s.conn, Reset, t.Name, noKey); err != nil {
		return err
	}
	if _, err := s.exec(ctx, "REPLACE INTO cachex_topics (topic, fingerprint) VALUES (?, ?)", t.Name, fingerprint); err != nil {
		return err
	}
	// Behind a backlog the reset gets its position late, but the cache is bypassed until then anyway.
	if err = t.log.CatchUp(ctx); err == nil && !t.log.backlogged.Load() {
		err = t.log.Sync(ctx)
	}
	if err != nil {
		return err
	}
	t.unguarded.Store(false)
	return nil
}

func mysqlFingerprint(ctx context.Context, s *session, table string, names [len(events)]string) (string, bool, error) {
	created, err := selectOne[string](ctx, s, fmt.Sprintf(`SELECT IF(SUM(LOWER(event_object_table) = LOWER(?)) = %d, CAST(SUM(UNIX_TIMESTAMP(created)) AS CHAR), NULL)
FROM information_schema.triggers WHERE trigger_schema = DATABASE() AND trigger_name IN (?, ?, ?)`, len(names)), table, names[0], names[1], names[2])
	if err != nil || created != "" {
		return created, true, err
	}
	// An account without the TRIGGER privilege sees no triggers, but is refused one that exists in other
	// words than one that does not.
	const noSuchTrigger, accessDenied = 1360, 1227
	for _, name := range names {
		_, err := s.conn.ExecContext(ctx, "SHOW CREATE TRIGGER "+quoted(name))
		refusal, refused := errors.AsType[*mysql.MySQLError](err)
		switch {
		case err == nil || refused && refusal.Number == noSuchTrigger:
			return "", false, nil
		case !refused || refusal.Number != accessDenied:
			return "", false, err
		}
	}
	return "", true, nil
}

// sqliteFingerprint changes with any change of the schema, since SQLite does not date its triggers.
func sqliteFingerprint(ctx context.Context, s *session, table string, names [len(events)]string) (string, bool, error) {
	version, err := selectOne[string](ctx, s, fmt.Sprintf(`SELECT CASE COUNT(*) WHEN %d THEN (SELECT CAST(schema_version AS TEXT) FROM pragma_schema_version) END
FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE AND name IN (?, ?, ?)`, len(names)), table, names[0], names[1], names[2])
	return version, version != "", err
}
