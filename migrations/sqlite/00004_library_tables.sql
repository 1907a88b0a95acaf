-- +goose Up
-- Versions 2 and 3 made the cachex_ tables, which the library now makes and versions by itself. This one
-- changes nothing. It keeps a release that has those two from applying them to a newer database.
SELECT 1;
