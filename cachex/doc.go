// Package cachex puts memory and Redis in front of a table in MySQL, MariaDB or SQLite, and keeps two
// promises. The database gets a bounded number of concurrent queries, whatever expires, is asked for or
// fails. And once [Cache.Invalidate] returns, no instance serves the old value.
//
// Create the tables of [Dialect.Schema] and the triggers of [Dialect.Triggers], open one [Log] for the
// process, and make a [Cache] for each table.
package cachex
