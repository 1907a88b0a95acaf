package changelog

import "slices"

const (
	// MaxKeyBytes is the longest key that a note holds. It is also InnoDB's longest index key.
	MaxKeyBytes = 3072

	// bulkRows is the most rows of one statement that are noted. A statement that changes more logs a
	// reset instead, because a million notes would slow every poll until they were sequenced.
	bulkRows = 1000
)

// A Dialect holds all the SQL that differs between databases.
type Dialect struct {
	schema       []string
	trigger      func(t trigger) string
	clock        string   // the database's time, in microseconds since 1970
	sessionSetup []string // run on each of the log's connections
	limited      string   // wraps a SELECT that has a LIMIT, to make it part of a UNION
	byPosition   string   // the notes, read through the index on their position
	prune        string   // deletes the sequenced notes up to a position
	fingerprint  fingerprinter
}

// MySQL is also the dialect of MariaDB.
var MySQL = &Dialect{
	schema: []string{
		`CREATE TABLE IF NOT EXISTS cachex_head (
  id TINYINT NOT NULL PRIMARY KEY,
  log_id BIGINT NOT NULL,
  pos BIGINT NOT NULL
) ENGINE=InnoDB`,
		`INSERT IGNORE INTO cachex_head (id, log_id, pos) VALUES (1, ` + mysqlClock + `, ` + mysqlClock + `)`,
		`CREATE TABLE IF NOT EXISTS cachex_changes (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  pos BIGINT NOT NULL DEFAULT 0,
  prev BIGINT NOT NULL DEFAULT 0,
  kind TINYINT NOT NULL,
  topic VARBINARY(64) NOT NULL,
  row_key VARBINARY(3072),
  KEY cachex_changes_pos (pos)
) ENGINE=InnoDB`,
		`CREATE TABLE IF NOT EXISTS cachex_instances (
  id BIGINT NOT NULL PRIMARY KEY,
  window_us BIGINT NOT NULL,
  retention_us BIGINT NOT NULL,
  expires_us BIGINT NOT NULL
) ENGINE=InnoDB`,
		`CREATE TABLE IF NOT EXISTS cachex_topics (
  topic VARBINARY(64) NOT NULL PRIMARY KEY,
  fingerprint VARBINARY(255) NOT NULL
) ENGINE=InnoDB`,
	},
	trigger: mysqlTrigger,
	clock:   mysqlClock,
	sessionSetup: []string{
		// READ COMMITTED takes no gap locks, so the log never holds up the triggers' inserts.
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
		// The server gives up on a lock before we give up on the server, so no statement is left behind.
		"SET autocommit = 1, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1",
	},
	limited:     "(%s)",
	byPosition:  "cachex_changes FORCE INDEX (cachex_changes_pos)",
	prune:       "DELETE c FROM cachex_changes c FORCE INDEX (cachex_changes_pos) WHERE c.pos > 0 AND c.pos <= ?",
	fingerprint: mysqlFingerprint,
}

// SQLite has one writer at a time, so a trigger gives each note its position as it is written.
var SQLite = &Dialect{
	schema: []string{
		`CREATE TABLE IF NOT EXISTS cachex_head (
  id INTEGER PRIMARY KEY,
  log_id INTEGER NOT NULL,
  pos INTEGER NOT NULL
)`,
		`INSERT OR IGNORE INTO cachex_head (id, log_id, pos) VALUES (1, abs(random() / 2), ` + sqliteClock + `)`,
		`CREATE TABLE IF NOT EXISTS cachex_changes (
  id INTEGER PRIMARY KEY,
  pos INTEGER NOT NULL DEFAULT 0,
  prev INTEGER NOT NULL DEFAULT 0,
  kind INTEGER NOT NULL,
  topic TEXT NOT NULL,
  row_key TEXT
)`,
		`CREATE INDEX IF NOT EXISTS cachex_changes_pos ON cachex_changes (pos)`,
		`CREATE TABLE IF NOT EXISTS cachex_instances (
  id INTEGER PRIMARY KEY,
  window_us INTEGER NOT NULL,
  retention_us INTEGER NOT NULL,
  expires_us INTEGER NOT NULL
)`,
		`CREATE TABLE IF NOT EXISTS cachex_topics (
  topic TEXT PRIMARY KEY,
  fingerprint TEXT NOT NULL DEFAULT '',
  statement_us INTEGER NOT NULL DEFAULT 0,
  statement_rows INTEGER NOT NULL DEFAULT 0
)`,
		`CREATE TRIGGER IF NOT EXISTS cachex_sequence AFTER INSERT ON cachex_changes BEGIN
  UPDATE cachex_changes SET (prev, pos) = (SELECT pos, max(pos + 1, ` + sqliteClock + `) FROM cachex_head) WHERE id = NEW.id;
  UPDATE cachex_head SET pos = (SELECT pos FROM cachex_changes WHERE id = NEW.id);
END`,
	},
	trigger:     sqliteTrigger,
	clock:       sqliteClock,
	limited:     "SELECT * FROM (%s)",
	byPosition:  "cachex_changes",
	prune:       "DELETE FROM cachex_changes WHERE pos > 0 AND pos <= ?",
	fingerprint: sqliteFingerprint,
}

const (
	mysqlClock  = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"
	sqliteClock = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000"
)

// Schema returns the statements that create the log's tables.
func (d *Dialect) Schema() []string { return slices.Clone(d.schema) }
