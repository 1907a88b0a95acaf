-- +goose Up
-- A table that already exists is adopted as it is. AUTOINCREMENT keeps a deleted id from being reused.
CREATE TABLE IF NOT EXISTS person (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL,
  age INTEGER,
  gender TEXT
);
