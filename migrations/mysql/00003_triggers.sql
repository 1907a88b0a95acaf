-- +goose NO TRANSACTION
-- +goose Up
-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `cachex_Person_insert` AFTER INSERT ON `person` FOR EACH ROW BEGIN
  SET @`cachex_Person_rows` = IF(@`cachex_Person_at` <=> NOW(6) + 0 AND MICROSECOND(NOW(6)) > 0, @`cachex_Person_rows` + 1, 1), @`cachex_Person_at` = NOW(6) + 0;
  IF @`cachex_Person_rows` <= 1000 THEN
    INSERT INTO cachex_changes (kind, topic, row_key) VALUES (0, 'Person', IF(CHARSET(NEW.`id`) = 'binary', CAST(NEW.`id` AS BINARY), CAST(CONVERT(NEW.`id` USING utf8mb4) AS BINARY)));
  ELSEIF @`cachex_Person_rows` = 1000 + 1 THEN
    INSERT INTO cachex_changes (kind, topic, row_key) VALUES (1, 'Person', NULL);
  END IF;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `cachex_Person_update` AFTER UPDATE ON `person` FOR EACH ROW BEGIN
  SET @`cachex_Person_rows` = IF(@`cachex_Person_at` <=> NOW(6) + 0 AND MICROSECOND(NOW(6)) > 0, @`cachex_Person_rows` + 1, 1), @`cachex_Person_at` = NOW(6) + 0;
  IF @`cachex_Person_rows` <= 1000 THEN
    INSERT INTO cachex_changes (kind, topic, row_key) VALUES (0, 'Person', IF(CHARSET(NEW.`id`) = 'binary', CAST(NEW.`id` AS BINARY), CAST(CONVERT(NEW.`id` USING utf8mb4) AS BINARY)));
    IF NOT (CAST(OLD.`id` AS BINARY) <=> CAST(NEW.`id` AS BINARY)) THEN
      INSERT INTO cachex_changes (kind, topic, row_key) VALUES (0, 'Person', IF(CHARSET(OLD.`id`) = 'binary', CAST(OLD.`id` AS BINARY), CAST(CONVERT(OLD.`id` USING utf8mb4) AS BINARY)));
    END IF;
  ELSEIF @`cachex_Person_rows` = 1000 + 1 THEN
    INSERT INTO cachex_changes (kind, topic, row_key) VALUES (1, 'Person', NULL);
  END IF;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `cachex_Person_delete` AFTER DELETE ON `person` FOR EACH ROW BEGIN
  SET @`cachex_Person_rows` = IF(@`cachex_Person_at` <=> NOW(6) + 0 AND MICROSECOND(NOW(6)) > 0, @`cachex_Person_rows` + 1, 1), @`cachex_Person_at` = NOW(6) + 0;
  IF @`cachex_Person_rows` <= 1000 THEN
    INSERT INTO cachex_changes (kind, topic, row_key) VALUES (0, 'Person', IF(CHARSET(OLD.`id`) = 'binary', CAST(OLD.`id` AS BINARY), CAST(CONVERT(OLD.`id` USING utf8mb4) AS BINARY)));
  ELSEIF @`cachex_Person_rows` = 1000 + 1 THEN
    INSERT INTO cachex_changes (kind, topic, row_key) VALUES (1, 'Person', NULL);
  END IF;
END;
-- +goose StatementEnd
