package mysqllock

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
)

// A session is one connection and the locks that it holds.
type session struct {
	conn *sql.Conn
	// held is needed because GET_LOCK grants a name again to the connection that has it.
	held map[string]bool
}

func openSession(ctx context.Context, db *sql.DB) (*session, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, held: map[string]bool{}}
	// Lock names are shared by the whole server, so the database becomes part of ours.
	const setUp = "SET SESSION wait_timeout = %d, @cachex_scope = CONCAT('cachex:', CRC32(COALESCE(DATABASE(), '')), ':')"
	if _, err := conn.ExecContext(ctx, fmt.Sprintf(setUp, int(Lifetime.Seconds()))); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// close ends the connection, where Conn.Close would hand it back to the pool with its locks.
func (s *session) close() {
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
}

// take tells, for each name, whether it was free and is now ours.
func (s *session) take(ctx context.Context, names []string) ([]bool, error) {
	taken, err := s.ask(ctx, names, func(name string) string {
		if s.held[name] {
			return "0"
		}
		return "GET_LOCK(" + sqlName(name) + ", 0)"
	})
	for i := range taken {
		if taken[i] {
			s.held[names[i]] = true
		}
	}
	return taken, err
}

func (s *session) release(ctx context.Context, names []string) error {
	_, err := s.ask(ctx, names, func(name string) string {
		delete(s.held, name)
		return "RELEASE_LOCK(" + sqlName(name) + ")"
	})
	return err
}

func (s *session) free(ctx context.Context, names []string) ([]bool, error) {
	return s.ask(ctx, names, func(name string) string { return "IS_FREE_LOCK(" + sqlName(name) + ")" })
}

// ask evaluates an expression for each name in one query, whose answer is a string of ones and zeros.
func (s *session) ask(ctx context.Context, names []string, expression func(name string) string) ([]bool, error) {
	var query strings.Builder
	query.WriteString("SELECT CONCAT(''")
	for _, name := range names {
		query.WriteString(", " + expression(name))
	}
	query.WriteString(") AS answers")

	var digits string
	if err := s.conn.QueryRowContext(ctx, query.String()).Scan(&digits); err != nil {
		return nil, err
	}
	answers := make([]bool, len(names))
	for i := range digits {
		answers[i] = digits[i] == '1'
	}
	return answers, nil
}

// sqlName hashes a name, because the server's are at most 64 characters and ignore letter case.
func sqlName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("CONCAT(@cachex_scope, '%x')", sum[:16])
}
