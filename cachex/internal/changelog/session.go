package changelog

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/clock"
)

const (
	// jobTimeout bounds each job on the database: a poll, a round of sequencing, a chore.
	jobTimeout = 3 * time.Second
	// connectionLife bounds how long a session stays with a primary that was demoted but left running.
	connectionLife = time.Minute
)

// A session is a connection that one goroutine keeps to itself, so that no load can starve it.
type session struct {
	db      *sql.DB
	dialect *Dialect

	conn     *sql.Conn // nil between a failure and the next job
	prepared map[string]*sql.Stmt
	openedAt time.Duration
}

// do runs job on the session's connection. The server may have closed that while it lay idle, so a job
// that fails on an old connection runs once more on a new one. Jobs must be safe to repeat.
func (s *session) do(ctx context.Context, job func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	if clock.Now()-s.openedAt > connectionLife {
		s.close()
	}
	reused := s.conn != nil
	err := s.attempt(ctx, job)
	if err != nil && reused && ctx.Err() == nil {
		err = s.attempt(ctx, job)
	}
	return err
}

func (s *session) attempt(ctx context.Context, job func(context.Context) error) error {
	err := s.connect(ctx)
	if err == nil {
		err = job(ctx)
	}
	if err != nil {
		s.close()
	}
	return err
}

func (s *session) connect(ctx context.Context) error {
	if s.conn != nil {
		return nil
	}
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	s.conn, s.prepared, s.openedAt = conn, map[string]*sql.Stmt{}, clock.Now()
	for _, statement := range s.dialect.sessionSetup {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// close discards the connection, since its settings must not reach the pool's other users.
func (s *session) close() {
	if s.conn == nil {
		return
	}
	for _, statement := range s.prepared {
		_ = statement.Close()
	}
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	s.conn, s.prepared = nil, nil
}

// statement prepares query once for each connection.
func (s *session) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	if statement, ok := s.prepared[query]; ok {
		return statement, nil
	}
	statement, err := s.conn.PrepareContext(ctx, query)
	if err == nil {
		s.prepared[query] = statement
	}
	return statement, err
}

// exec returns the number of rows that the statement changed.
func (s *session) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := s.conn.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// selectOne returns the single value that query selects, or the zero value for NULL.
func selectOne[T any](ctx context.Context, s *session, query string, args ...any) (T, error) {
	var value sql.Null[T]
	statement, err := s.statement(ctx, query)
	if err == nil {
		err = statement.QueryRowContext(ctx, args...).Scan(&value)
	}
	return value.V, err
}

// on binds job to a session.
func on[T any](s *session, job func(context.Context, *session) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (result T, err error) {
		err = s.do(ctx, func(ctx context.Context) error {
			result, err = job(ctx, s)
			return err
		})
		return result, err
	}
}
