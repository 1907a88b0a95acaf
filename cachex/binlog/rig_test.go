package binlog_test

import (
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
	"github.com/personsvc/personsvc/cachex/binlog"
	"github.com/personsvc/personsvc/cachex/internal/change"
	"github.com/personsvc/personsvc/cachex/internal/store"
	"github.com/personsvc/personsvc/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A rig drives a watcher as the log does, with the manual's account. The tests share a server, and what they
// do to it can reset any watcher, so they do not run in parallel.
type rig struct {
	*testenv.Database
	t       *testing.T
	mariaDB bool
	dsn     string
	watcher *binlog.Watcher
	conn    *sql.Conn
	query   change.Query
}

// watch creates tables, and follows sources, which are spelled as their topics are.
func watch(t *testing.T, tables string, topics ...string) *rig {
	t.Helper()
	r := &rig{Database: testenv.MySQL(t), t: t}
	require.NoError(t, cachex.MySQL.Migrate(t.Context(), r.DB))
	r.Exec(tables)
	r.Exec(fmt.Sprintf(`CREATE USER %[1]s IDENTIFIED BY 'secret'; GRANT SELECT, INSERT, UPDATE, DELETE ON %[1]s.* TO %[1]s;
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s`, r.Name))
	r.dsn = fmt.Sprintf("%[1]s:secret@tcp(%s)/%[1]s", r.Name, r.Addr)
	db, err := sql.Open("mysql", r.dsn)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	r.conn, err = db.Conn(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.conn.Close() })
	require.NoError(t, r.conn.QueryRowContext(t.Context(), "SELECT VERSION() LIKE '%MariaDB%', "+store.MySQLServer).Scan(&r.mariaDB, &r.query.Server))

	r.query.Sources = map[string]change.Source{}
	for _, topic := range topics {
		words := strings.FieldsFunc(topic, func(r rune) bool { return strings.ContainsRune("(,)", r) })
		r.query.Sources[topic] = change.Source{Table: words[0], Key: words[1:]}
	}
	r.handOver()
	require.Equal(t, "reset", r.read())
	return r
}

// handOver goes on with another watcher, which knows only the saved place.
func (r *rig) handOver() {
	if r.watcher != nil {
		r.watcher.Release()
	}
	watcher, err := binlog.New(r.dsn)
	require.NoError(r.t, err)
	r.t.Cleanup(watcher.Release)
	require.NoError(r.t, watcher.Check(r.t.Context(), r.conn, slog.New(slog.DiscardHandler)))
	r.watcher = watcher
}

// changes returns all that the watcher finds, and saves its place.
func (r *rig) changes() (all change.Batch) {
	r.t.Helper()
	for {
		reading, err := r.watcher.Read(r.t.Context(), r.conn, r.query)
		require.NoError(r.t, err)
		all, r.query.Place, r.query.Versions = append(all, reading.Changes...), reading.Place, reading.Versions
		if !reading.Behind {
			return all
		}
	}
}

// read describes the changes in order of their text: keys, "flush" and "reset". With several sources, each
// follows its topic.
func (r *rig) read() string {
	r.t.Helper()
	var words []string
	for _, c := range r.changes() {
		word := map[change.Kind]string{change.Row: c.Key, change.Flush: "flush", change.Reset: "reset", change.Rebuild: "rebuild"}[c.Kind]
		if len(r.query.Sources) > 1 || r.query.Sources[c.Topic].Table == "" {
			word = c.Topic + word
		}
		words = append(words, word)
	}
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}

// session runs statements on a connection of their own.
func (r *rig) session(statements string) {
	r.t.Helper()
	r.DB.SetMaxIdleConns(0)
	r.Exec(statements)
}

// A step is statements, and the changes that they must give.
type step struct{ statements, changes string }

func (r *rig) play(steps ...step) {
	r.t.Helper()
	for _, s := range steps {
		r.session(s.statements)
		require.Equal(r.t, s.changes, r.read(), s.statements)
	}
}

// on chooses by the kind of server.
func (r *rig) on(mysql, mariaDB string) string {
	if r.mariaDB {
		return mariaDB
	}
	return mysql
}

// patience bounds a wait for something that must happen, and pause is the time between two looks.
const patience, pause = 30 * time.Second, 10 * time.Millisecond

// awaitRepeat waits for changes to be given again. The log's own appends keep the binary log moving.
func (r *rig) awaitRepeat(changes string) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		r.Exec("UPDATE cachex_log SET entries = entries + 1")
		if got := r.read(); got != "" || time.Now().After(deadline) {
			require.Equal(r.t, changes, got)
			r.Exec("UPDATE cachex_log SET entries = entries + 1")
			require.Equal(r.t, changes, r.read(), "until a later place is saved")
			return
		}
	}
}
