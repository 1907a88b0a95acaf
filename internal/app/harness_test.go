package app_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/internal/app"
	"github.com/personsvc/personsvc/internal/config"
	"github.com/personsvc/personsvc/internal/testenv"
	"github.com/personsvc/personsvc/service"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const liLei = `{"name":"Li Lei","age":30,"gender":"male"}`

// store is an empty database, and for MySQL a Redis, that instances can be started on.
type store struct {
	url   string
	redis *testenv.RedisServer
	db    *sql.DB // plain SQL, past the service
}

func sqliteStore(t *testing.T) store {
	t.Helper()
	path := filepath.Join(t.TempDir(), "person.db")
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return store{url: "sqlite:" + path, db: db}
}

func mysqlStore(t *testing.T) store {
	t.Helper()
	db := testenv.MySQL(t)
	return store{url: db.URL, redis: testenv.Redis(t), db: db.DB}
}

func onEachStore(t *testing.T, test func(*testing.T, store)) {
	t.Run("sqlite", func(t *testing.T) { test(t, sqliteStore(t)) })
	t.Run("mysql", func(t *testing.T) { test(t, mysqlStore(t)) })
}

func (s store) exec(t *testing.T, statement string) {
	t.Helper()
	_, err := s.db.ExecContext(t.Context(), statement)
	require.NoError(t, err)
}

func (s store) count(t *testing.T, from string) (count int) {
	t.Helper()
	require.NoError(t, s.db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM "+from).Scan(&count))
	return count
}

// hold runs a statement in a transaction, which stays open until release.
func (s store) hold(t *testing.T, statement string) (release func()) {
	t.Helper()
	tx, err := s.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), statement)
	require.NoError(t, err)
	return func() { require.NoError(t, tx.Rollback()) }
}

func (s store) tryStart(t *testing.T, flags ...string) (*instance, error) {
	all := []string{"--listen", "127.0.0.1:0", "--database", s.url, "--filter-capacity", "100000"}
	if s.redis != nil {
		all = append(all, "--redis", s.redis.URL)
	}
	cfg, err := config.ParseServe(append(all, flags...)...)
	if err != nil {
		return nil, err
	}
	server, err := app.Start(t.Context(), cfg, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{}}
	t.Cleanup(func() {
		client.CloseIdleConnections()
		_ = server.Close() // fails where the test has taken the database away
	})
	return &instance{Server: server, t: t, client: client}, nil
}

func (s store) start(t *testing.T, flags ...string) *instance {
	t.Helper()
	in, err := s.tryStart(t, flags...)
	require.NoError(t, err)
	return in
}

// instance is the real wiring on a free port.
type instance struct {
	*app.Server
	t      *testing.T
	client *http.Client
}

type reply struct {
	t       *testing.T
	request *http.Request
	status  int
	header  http.Header
	body    string
	closed  bool
	err     error
}

// send makes a request such as "GET /person/1", with headers such as "If-Match: x".
func (in *instance) send(ctx context.Context, line, body string, headers ...string) reply {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, in.URL()+path, strings.NewReader(body))
	if err != nil {
		return reply{t: in.t, err: err}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := in.client.Do(request)
	if err != nil {
		return reply{t: in.t, err: err}
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return reply{in.t, request, response.StatusCode, response.Header, string(text), response.Close, err}
}

func (in *instance) do(line, body string, headers ...string) reply {
	return in.send(in.t.Context(), line, body, headers...)
}

func (in *instance) get(path string, headers ...string) reply {
	return in.do("GET "+path, "", headers...)
}

func (in *instance) later(ctx context.Context, line, body string, headers ...string) <-chan reply {
	done := make(chan reply, 1)
	go func() { done <- in.send(ctx, line, body, headers...) }()
	return done
}

func (in *instance) report() (report service.CacheReport) {
	require.NoError(in.t, json.Unmarshal([]byte(in.get("/cache").is(http.StatusOK).body), &report))
	return report
}

// is checks the status, and that the whole response is as the OpenAPI file says.
func (r reply) is(status int) reply {
	r.t.Helper()
	require.NoError(r.t, r.err)
	require.Equal(r.t, status, r.status, "%s %s: %s", r.request.Method, r.request.URL, r.body)
	require.NoError(r.t, documented(r))
	return r
}

func (r reply) has(body string) reply {
	r.t.Helper()
	require.JSONEq(r.t, body, r.body)
	return r
}

// blames checks a problem's field, and a part of its detail.
func (r reply) blames(field, detail string) reply {
	r.t.Helper()
	var problem struct{ Field, Detail string }
	require.Equal(r.t, "application/problem+json", r.header.Get("Content-Type"))
	require.NoError(r.t, json.Unmarshal([]byte(r.body), &problem))
	require.Contains(r.t, problem.Detail, detail)
	require.Equal(r.t, field, problem.Field)
	return r
}

func (r reply) step() string {
	_, step, _ := strings.Cut(r.header.Get("Cache-Status"), "detail=")
	return step
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// command runs the program in this process.
func command(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	code = app.Main(t.Context(), args, "v1.2.3", &out, &errs)
	return code, out.String(), errs.String()
}

func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	code, stdout, stderr := command(t, args...)
	require.Zero(t, code, stderr)
	return stdout
}
