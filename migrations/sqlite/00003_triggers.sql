-- +goose Up
-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `cachex_Person_insert` AFTER INSERT ON `person` BEGIN
  INSERT INTO cachex_topics (topic, statement_us, statement_rows) VALUES ('Person', CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, 1)
    ON CONFLICT (topic) DO UPDATE SET statement_us = excluded.statement_us,
      statement_rows = CASE statement_us WHEN excluded.statement_us THEN statement_rows + 1 ELSE 1 END;
  INSERT INTO cachex_changes (kind, topic, row_key) SELECT 0, topic, NEW.`id` FROM cachex_topics WHERE topic = 'Person' AND statement_rows <= 1000;
  INSERT INTO cachex_changes (kind, topic, row_key) SELECT 1, topic, NULL FROM cachex_topics WHERE topic = 'Person' AND statement_rows = 1001;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `cachex_Person_update` AFTER UPDATE ON `person` BEGIN
  INSERT INTO cachex_topics (topic, statement_us, statement_rows) VALUES ('Person', CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, 1)
    ON CONFLICT (topic) DO UPDATE SET statement_us = excluded.statement_us,
      statement_rows = CASE statement_us WHEN excluded.statement_us THEN statement_rows + 1 ELSE 1 END;
  INSERT INTO cachex_changes (kind, topic, row_key) SELECT 0, topic, NEW.`id` FROM cachex_topics WHERE topic = 'Person' AND statement_rows <= 1000;
  INSERT INTO cachex_changes (kind, topic, row_key) SELECT 0, topic, OLD.`id` FROM cachex_topics WHERE topic = 'Person' AND statement_rows <= 1000 AND OLD.`id` IS NOT NEW.`id` COLLATE BINARY;
  INSERT INTO cachex_changes (kind, topic, row_key) SELECT 1, topic, NULL FROM cachex_topics WHERE topic = 'Person' AND statement_rows = 1001;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `cachex_Person_delete` AFTER DELETE ON `person` BEGIN
  INSERT INTO cachex_topics (topic, statement_us, statement_rows) VALUES ('Person', CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, 1)
    ON CONFLICT (topic) DO UPDATE SET statement_us = excluded.statement_us,
      statement_rows = CASE statement_us WHEN excluded.statement_us THEN statement_rows + 1 ELSE 1 END;
  INSERT INTO cachex_changes (kind, topic, row_key) SELECT 0, topic, OLD.`id` FROM cachex_topics WHERE topic = 'Person' AND statement_rows <= 1000;
  INSERT INTO cachex_changes (kind, topic, row_key) SELECT 1, topic, NULL FROM cachex_topics WHERE topic = 'Person' AND statement_rows = 1001;
END;
-- +goose StatementEnd
