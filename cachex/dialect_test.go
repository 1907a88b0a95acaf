package cachex_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	_ "github.com/glebarez/go-sqlite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
	"github.com/personsvc/personsvc/internal/testenv"
)

// A shop is the table stock(sku, amount), whose key ignores case, on either database.
type shop struct {
	t       testing.TB
	db      *sql.DB
	dialect cachex.Dialect
}

func newShop(t testing.TB, db *sql.DB, dialect cachex.Dialect, keyType string) shop {
	s := shop{t, db, dialect}
	s.exec("CREATE TABLE stock (sku "+keyType+" PRIMARY KEY, amount INT)", "INSERT INTO stock VALUES ('Café', 1)")
	s.exec(dialect.Schema()...)
	return s
}

func sqliteShop(t testing.TB) shop {
	return newShop(t, openSQLite(t), cachex.SQLite, "TEXT COLLATE NOCASE")
}

func onEachDialect(t *testing.T, test func(*testing.T, shop)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(t, sqliteShop(t)) })
	t.Run("MySQL", func(t *testing.T) {
		test(t, newShop(t, testenv.MySQL(t).DB, cachex.MySQL, "VARCHAR(40) CHARACTER SET latin1"))
	})
}

func (s shop) exec(statements ...string) {
	for _, statement := range statements {
		_, err := s.db.ExecContext(s.t.Context(), statement)
		require.NoError(s.t, err, statement)
	}
}

func (s shop) createTriggers() { s.exec(s.dialect.Triggers("Stock", "stock", "sku")...) }

func (s shop) openLog() *cachex.Log {
	log, err := cachex.OpenLog(s.t.Context(), cachex.LogConfig{DB: s.db, Dialect: s.dialect, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = log.Close() })
	return log
}

func (s shop) start(noTriggers bool) *cachex.Cache[string, int] {
	cache, err := cachex.New(s.t.Context(), cachex.Config[string, int]{
		Name: "Stock", Log: s.openLog(), NoTriggers: noTriggers, Canonical: strings.ToLower,
		Load: func(ctx context.Context, skus []string) (map[string]int, error) {
			amounts := map[string]int{}
			for _, sku := range skus {
				var amount int
				err := s.db.QueryRowContext(ctx, "SELECT sku, amount FROM stock WHERE sku = ?", sku).Scan(&sku, &amount)
				if err == nil {
					amounts[sku] = amount
				} else if !errors.Is(err, sql.ErrNoRows) {
					return nil, err
				}
			}
			return amounts, nil
		},
	})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = cache.Close() })
	return cache
}

func (s shop) requireStock(cache *cachex.Cache[string, int], want map[string]int, skus ...string) {
	s.t.Helper()
	got, err := cache.GetMany(s.t.Context(), skus)
	require.NoError(s.t, err)
	require.Equal(s.t, want, got)
}

func TestTriggersLogEverySpellingOfAStringKey(t *testing.T) {
	onEachDialect(t, func(t *testing.T, s shop) {
		s.createTriggers()
		s.createTriggers()
		s.exec(s.dialect.Schema()...)
		a, b := s.start(false), s.start(false)
		s.requireStock(b, map[string]int{"CAFÉ": 1, "café": 1}, "CAFÉ", "café", "tea", "milk")
		_, step, _ := b.Trace(t.Context(), "Café")
		require.Equal(t, cachex.FromMemory, step)

		s.exec("UPDATE stock SET amount = 2", "INSERT INTO stock VALUES ('TEA', 5)")
		require.NoError(t, a.Invalidate(t.Context()))
		s.requireStock(b, map[string]int{"café": 2, "tea": 5}, "café", "tea")

		s.exec("UPDATE stock SET sku = 'Milk' WHERE sku = 'tea'", "DELETE FROM stock WHERE amount = 2")
		require.NoError(t, a.Invalidate(t.Context()))
		s.requireStock(b, map[string]int{"milk": 5}, "café", "tea", "milk")
	})
}

func TestRecordTakesThePlaceOfTriggers(t *testing.T) {
	onEachDialect(t, func(t *testing.T, s shop) {
		a, b := s.start(true), s.start(true)
		s.requireStock(b, map[string]int{"café": 1}, "café")
		require.False(t, b.Stats().Bypassed)

		tx, err := s.db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		_, err = tx.ExecContext(t.Context(), "UPDATE stock SET amount = 2")
		require.NoError(t, err)
		require.NoError(t, a.Record(t.Context(), tx, "CAFÉ"))
		require.ErrorContains(t, a.Record(t.Context(), tx, strings.Repeat("x", 4000)), "the limit is 3072")
		require.NoError(t, tx.Commit())
		require.NoError(t, a.Invalidate(t.Context(), "CAFÉ"))
		s.requireStock(b, map[string]int{"café": 2}, "café")
	})
}

func TestSQLiteLogsABulkStatementAsOneReset(t *testing.T) {
	t.Parallel()
	s := sqliteShop(t)
	s.createTriggers()
	a := s.start(false)
	s.requireStock(a, map[string]int{}, "3000")

	s.exec("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) INSERT INTO stock SELECT i, i FROM n")
	require.NoError(t, a.Invalidate(t.Context()))
	s.requireStock(a, map[string]int{"3000": 3000}, "3000")
	s.exec("UPDATE stock SET amount = 0 WHERE sku = '3000'")
	require.NoError(t, a.Invalidate(t.Context()))
	s.requireStock(a, map[string]int{"3000": 0}, "3000")

	var notes int
	require.NoError(t, s.db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM cachex_changes WHERE kind = 0").Scan(&notes))
	assert.Equal(t, 1000+1, notes)
}

func TestSQLiteIsReadWhileAnotherProgramHoldsTheWriteLock(t *testing.T) {
	t.Parallel()
	s := sqliteShop(t)
	s.createTriggers()
	a := s.start(false)
	s.requireStock(a, map[string]int{"café": 1}, "café")

	other, err := s.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = other.ExecContext(t.Context(), "UPDATE stock SET amount = 2")
	require.NoError(t, err)
	time.Sleep(6 * time.Second) // longer than a registration lasts
	s.requireStock(a, map[string]int{"café": 1}, "café")

	require.NoError(t, other.Commit())
	time.Sleep(window)
	s.requireStock(a, map[string]int{"café": 2}, "café")
}
