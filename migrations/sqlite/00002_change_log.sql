-- +goose Up
CREATE TABLE IF NOT EXISTS cachex_head (
  id INTEGER PRIMARY KEY,
  log_id INTEGER NOT NULL,
  pos INTEGER NOT NULL
);

INSERT OR IGNORE INTO cachex_head (id, log_id, pos) VALUES (1, abs(random() / 2), CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000);

CREATE TABLE IF NOT EXISTS cachex_changes (
  id INTEGER PRIMARY KEY,
  pos INTEGER NOT NULL DEFAULT 0,
  prev INTEGER NOT NULL DEFAULT 0,
  kind INTEGER NOT NULL,
  topic TEXT NOT NULL,
  row_key TEXT
);

CREATE INDEX IF NOT EXISTS cachex_changes_pos ON cachex_changes (pos);

CREATE TABLE IF NOT EXISTS cachex_instances (
  id INTEGER PRIMARY KEY,
  window_us INTEGER NOT NULL,
  retention_us INTEGER NOT NULL,
  expires_us INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS cachex_topics (
  topic TEXT PRIMARY KEY,
  fingerprint TEXT NOT NULL DEFAULT '',
  statement_us INTEGER NOT NULL DEFAULT 0,
  statement_rows INTEGER NOT NULL DEFAULT 0
);

-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS cachex_sequence AFTER INSERT ON cachex_changes BEGIN
  UPDATE cachex_changes SET (prev, pos) = (SELECT pos, max(pos + 1, CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000) FROM cachex_head) WHERE id = NEW.id;
  UPDATE cachex_head SET pos = (SELECT pos FROM cachex_changes WHERE id = NEW.id);
END;
-- +goose StatementEnd
