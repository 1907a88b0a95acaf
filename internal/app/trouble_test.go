package app_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/internal/testenv"
)

const (
	renamed  = `{"id":1,"name":"Renamed","age":null,"gender":null}`
	lockRow1 = "SELECT id FROM person WHERE id = 1 FOR UPDATE"
)

// awaitWriters returns once that many of the service's writes are waiting on the server.
func (s store) awaitWriters(t *testing.T, count int) {
	t.Helper()
	eventually(t, "the writes wait for the row", func() bool {
		return s.count(t, "information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()"+
			" AND (info LIKE 'UPDATE `person`%' OR info LIKE '%`person`%FOR UPDATE')") == count
	})
}

func TestEveryOutcomeRunsTheBarrier(t *testing.T) {
	in := sqliteStore(t).start(t)
	for _, write := range []struct {
		request, header string
		status          int
	}{
		{"POST /person", "Accept: */*", http.StatusCreated},
		{"PUT /person/1", "Accept: */*", http.StatusOK}, // changes nothing
		{"PUT /person/2", "Accept: */*", http.StatusNotFound},
		{"DELETE /person/1", `If-Match: "old"`, http.StatusPreconditionFailed},
	} {
		before := in.report().Log.Barriers
		in.do(write.request, liLei, write.header).is(write.status)
		require.Equal(t, before+1, in.report().Log.Barriers, write.request)
	}
}

func TestOfTwoWritesOnOneETagOnlyOneWins(t *testing.T) {
	s := mysqlStore(t)
	in := s.start(t, "--db-timeout", "30s")
	ifMatch := "If-Match: " + in.do("POST /person", liLei).is(http.StatusCreated).header.Get("ETag")

	release := s.hold(t, lockRow1)
	first := in.later(t.Context(), "PATCH /person/1", `{"age":1}`, ifMatch)
	second := in.later(t.Context(), "PATCH /person/1", `{"age":2}`, ifMatch)
	s.awaitWriters(t, 2)
	release()
	require.ElementsMatch(t, []int{http.StatusOK, http.StatusPreconditionFailed}, []int{(<-first).status, (<-second).status})
}

func TestAWriteOutlivesACallerThatHangsUp(t *testing.T) {
	s := mysqlStore(t)
	in := s.start(t, "--db-timeout", "30s")
	in.do("POST /person", liLei).is(http.StatusCreated)
	in.get("/person/1").is(http.StatusOK)
	before := in.report().Log.Barriers

	release := s.hold(t, lockRow1)
	ctx, hangUp := context.WithCancel(t.Context())
	// With a trailing space, the write is a transaction, which a cancelled context would roll back.
	write := in.later(ctx, "PUT /person/1", `{"name":"Renamed "}`)
	s.awaitWriters(t, 1)
	hangUp()
	require.ErrorIs(t, (<-write).err, context.Canceled)
	require.Equal(t, before, in.report().Log.Barriers, "the barrier must follow the commit")
	release()

	eventually(t, "the barrier has run", func() bool { return in.report().Log.Barriers > before })
	require.Contains(t, in.get("/person/1").is(http.StatusOK).body, "Renamed")
}

func TestAWriteWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	s := mysqlStore(t)
	db := s.mysql
	proxy := testenv.Proxy(t, db.Addr)
	reader, writer := s.start(t), s.start(t, "--database", db.Via(proxy.Addr).URL, "--db-timeout", "30s")
	db.Exec(`CREATE TABLE audit (id BIGINT);
		CREATE TRIGGER audit AFTER UPDATE ON person FOR EACH ROW INSERT INTO audit VALUES (NEW.id)`)
	writer.do("POST /person", liLei).is(http.StatusCreated)
	reader.get("/person/1").is(http.StatusOK)
	before := writer.report().Log.Barriers

	release := s.hold(t, lockRow1)
	write := writer.later(t.Context(), "PUT /person/1", renamed)
	s.awaitWriters(t, 1)
	require.NoError(t, proxy.DropReplies())
	release()
	eventually(t, "the write has committed", func() bool { return s.count(t, "audit") == 1 })
	proxy.Cut()
	require.NoError(t, proxy.Heal())

	(<-write).is(http.StatusServiceUnavailable).blames("", "may or may not be saved")
	require.Equal(t, before+1, writer.report().Log.Barriers)
	reader.get("/person/1", noCache).is(http.StatusOK).has(renamed)
	require.Equal(t, 1, s.count(t, "audit"))
}

func TestACommitWithoutItsBarrierIsAccepted(t *testing.T) {
	s := mysqlStore(t)
	in := s.start(t)
	s.exec(t, "RENAME TABLE cachex_log TO away") // writes commit, but the log can't advance

	accepted := in.do("POST /person", liLei).is(http.StatusAccepted)
	require.Equal(t, "/person/1", accepted.header.Get("Location"))
	in.do("DELETE /person/2", "").is(http.StatusServiceUnavailable) // a 404 is a promise too

	s.exec(t, "RENAME TABLE away TO cachex_log")
	eventually(t, "the person shows", func() bool { return in.get("/person/1").body == accepted.body })
}

func TestWaitingWritesStarveNoRead(t *testing.T) {
	s := mysqlStore(t)
	in := s.start(t, "--db-write-concurrency", "3", "--db-timeout", "30s")
	created := in.do("POST /person", liLei).is(http.StatusCreated)

	release := s.hold(t, lockRow1)
	var writes []<-chan reply
	for range 20 {
		writes = append(writes, in.later(t.Context(), "PUT /person/1", renamed))
	}
	s.awaitWriters(t, 3)
	require.Equal(t, "database", in.get("/person/1").is(http.StatusOK).has(created.body).step())
	in.get("/person").is(http.StatusOK)
	s.awaitWriters(t, 3)
	release()
	for _, write := range writes {
		(<-write).is(http.StatusOK)
	}
}

func TestAWriteThatWaitsTooLongLeavesTheServer(t *testing.T) {
	s := mysqlStore(t)
	in := s.start(t, "--db-timeout", "1s")
	created := in.do("POST /person", liLei).is(http.StatusCreated)

	release := s.hold(t, lockRow1)
	in.do("PUT /person/1", renamed).is(http.StatusServiceUnavailable)
	s.awaitWriters(t, 0)
	release()
	in.get("/person/1", noCache).is(http.StatusOK).has(created.body)
}

func TestAReadOnlyOrDeadDatabaseIsUnavailable(t *testing.T) {
	db, server := testenv.MySQLProcess(t)
	s := storeOn(db)
	s.migrate(t)
	in := s.as(t, limited, replication).start(t, "--filter-capacity", "0")
	in.do("POST /person", liLei).is(http.StatusCreated)
	unavailable := func(requests ...string) {
		t.Helper()
		var replies []<-chan reply
		for _, request := range requests {
			replies = append(replies, in.later(t.Context(), request, liLei))
		}
		for _, pending := range replies {
			r := (<-pending).is(http.StatusServiceUnavailable).blames("", "database")
			require.Equal(t, "1", r.header.Get("Retry-After"))
			require.NotContains(t, r.body, "127.0.0.1")
		}
		in.get("/readyz").is(http.StatusOK)
	}

	db.Exec("SET GLOBAL read_only = 1")
	unavailable("POST /person", "PUT /person/1", "PATCH /person/1", "DELETE /person/1")
	db.Exec("SET GLOBAL read_only = 0")
	in.do("PUT /person/1", renamed).is(http.StatusOK)

	server.Kill()
	unavailable("GET /person/2", "GET /person?ids=2", "GET /person", "POST /person", "DELETE /person/2", "DELETE /cache")
}

func TestSQLiteServesWhileAnotherProgramHoldsTheWriteLock(t *testing.T) {
	s := sqliteStore(t)
	in := s.start(t, "--db-timeout", "1s")
	created := in.do("POST /person", liLei).is(http.StatusCreated)

	release := s.hold(t, "UPDATE person SET name = 'uncommitted'")
	in.do("PUT /person/1", renamed).is(http.StatusServiceUnavailable) // takes longer than the window
	in.get("/person/1", noCache).is(http.StatusOK).has(created.body)
	in.get("/readyz").is(http.StatusOK)
	release()
	in.do("PUT /person/1", renamed).is(http.StatusOK)
}
