-- +goose NO TRANSACTION
-- +goose Up
-- A table that already exists is adopted as it is.
CREATE TABLE IF NOT EXISTS person (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(255) NOT NULL,
  age INT NULL,
  gender VARCHAR(32) NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
