package app_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/internal/testenv"
)

// account returns db as seen by a new account with the given privileges.
func account(t *testing.T, db *testenv.Database, privileges string) store {
	t.Helper()
	user := fmt.Sprintf("%.30s", db.Name)
	db.Exec(fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY 'p@ss/word'; GRANT %[2]s ON %[3]s.* TO %[1]s", user, privileges, db.Name))
	return store{url: fmt.Sprintf("mysql://%s:p%%40ss%%2Fword@%s/%s", user, db.Addr, db.Name), db: db.DB}
}

const limited = "SELECT, INSERT, UPDATE, DELETE"

// requireCaching checks that a person is cached, and that the triggers see a plain SQL change.
func requireCaching(t *testing.T, s store, in *instance) {
	t.Helper()
	path := in.do("POST /person", liLei).is(http.StatusCreated).header.Get("Location")
	eventually(t, "the person is in memory", func() bool { return in.get(path).step() == "memory" })
	s.exec(t, "UPDATE person SET age = 77")
	require.Contains(t, in.get(path, noCache).is(http.StatusOK).body, `"age":77`)
}

func TestInstancesMigrateTogether(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		instances, errs := make([]*instance, 4), make([]error, 4)
		var starting sync.WaitGroup
		for i := range instances {
			starting.Go(func() { instances[i], errs[i] = s.tryStart(t) })
		}
		starting.Wait()
		require.Equal(t, make([]error, 4), errs)
		requireCaching(t, s, instances[0])
	})
}

func TestOneInstanceMigratesAtATime(t *testing.T) {
	s := mysqlStore(t)
	s.exec(t, "CREATE TABLE person (id INT AUTO_INCREMENT PRIMARY KEY, name TEXT, age INT, gender TEXT)")
	release := s.hold(t, "SELECT * FROM person") // CREATE TRIGGER waits for this transaction
	codes := make(chan int, 2)
	for _, statement := range []string{"CREATE%TRIGGER", "SELECT GET_LOCK"} {
		go func() {
			code, _, _ := command(t, "migrate", "--database", s.url)
			codes <- code
		}()
		eventually(t, "an instance waits in "+statement, func() bool {
			return s.count(t, "information_schema.processlist WHERE db = DATABASE() AND state LIKE '%lock' AND info LIKE '"+statement+"%'") == 1
		})
	}
	release()
	require.Equal(t, []int{0, 0}, []int{<-codes, <-codes})
	require.Equal(t, 1, s.count(t, "personsvc_migrations WHERE version_id = 3"))
}

func TestALimitedAccountServesAfterAPrivilegedMigration(t *testing.T) {
	db := testenv.MySQL(t)
	s := account(t, db, limited)
	_, err := s.tryStart(t)
	require.ErrorContains(t, err, `run "personsvc migrate" once with a privileged account`)
	require.NotContains(t, err.Error(), "word")

	succeeds(t, "migrate", "--database", db.URL)
	// A start that has nothing to migrate must not wait for the migration lock.
	defer s.hold(t, "DO GET_LOCK(CONCAT('personsvc migrate ', DATABASE()), 5)")()
	requireCaching(t, s, s.start(t))
}

func TestTheBinaryLogsRefusalComesWithWaysOut(t *testing.T) {
	db, _ := testenv.MySQLProcess(t, "--log-bin=binlog", "--server-id=1", "--log-bin-trust-function-creators=0")
	s := account(t, db, "ALL")
	code, _, stderr := command(t, "migrate", "--database", s.url)
	require.Equal(t, 1, code)
	for _, wayOut := range []string{"1419", "log_bin_trust_function_creators=1", "privileged account", "migrate --print"} {
		require.Contains(t, stderr, wayOut)
	}
	db.Exec("SET GLOBAL log_bin_trust_function_creators = 1")
	requireCaching(t, s, s.start(t))
}

func TestThePrintedScriptStandsInForMigrating(t *testing.T) {
	t.Run("mysql", func(t *testing.T) {
		db := testenv.MySQL(t)
		script := succeeds(t, "migrate", "--print", "--database", db.URL)
		for range 2 {
			// DELIMITER is the mysql client's own command: it cuts the script in the same places.
			for _, part := range regexp.MustCompile(`DELIMITER //\n|//\nDELIMITER ;\n`).Split(script, -1) {
				if strings.TrimSpace(part) != "" {
					db.Exec(part)
				}
			}
		}
		s := account(t, db, limited)
		requireCaching(t, s, s.start(t))
	})
	t.Run("sqlite", func(t *testing.T) {
		s := sqliteStore(t)
		s.exec(t, strings.Repeat(succeeds(t, "migrate", "--print"), 2))
		versions := s.count(t, "personsvc_migrations")
		requireCaching(t, s, s.start(t))
		require.Equal(t, versions, s.count(t, "personsvc_migrations"))
	})
}

func TestMigratePutsBackMissingTriggers(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		in := s.start(t)
		find := "SELECT MIN(name) FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'person'"
		if s.redis != nil {
			find = "SELECT MIN(trigger_name) FROM information_schema.triggers WHERE trigger_schema = DATABASE()"
		}
		var trigger string
		require.NoError(t, s.db.QueryRowContext(t.Context(), find).Scan(&trigger))
		s.exec(t, "DROP TRIGGER `"+trigger+"`")
		eventually(t, "the cache is bypassed", func() bool { return in.report().Cache.Bypassed })

		succeeds(t, "migrate", "--database", s.url)
		requireCaching(t, s, in)
	})
}

func TestMigrateMovesTheTriggersToASwappedInTable(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		in := s.start(t)
		s.exec(t, "ALTER TABLE person RENAME TO person_old")
		s.exec(t, "CREATE TABLE person (id "+s.idColumn()+", name TEXT, age INT, gender TEXT)")
		eventually(t, "the cache is bypassed", func() bool { return in.report().Cache.Bypassed })

		succeeds(t, "migrate", "--database", s.url)
		requireCaching(t, s, in)
	})
}

func (s store) idColumn() string {
	if strings.HasPrefix(s.url, "sqlite:") {
		return "INTEGER PRIMARY KEY"
	}
	return "INT AUTO_INCREMENT PRIMARY KEY"
}

func TestAnExistingTableIsAdopted(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		s.exec(t, "CREATE TABLE person (note VARCHAR(9) DEFAULT 'kept', id "+s.idColumn()+
			", name VARCHAR(50) UNIQUE, age INT CHECK (age <> 13), gender VARCHAR(8) NOT NULL)")
		s.exec(t, "INSERT INTO person (id, name, age, gender) VALUES (1, NULL, NULL, ''), (2, 'Old', 969, 'male')")
		in := s.start(t)

		in.get("/person?ids=1,2,4294967297").is(http.StatusOK).has(`{"missing":[4294967297],"people":[
			{"id":1,"name":null,"age":null,"gender":""},{"id":2,"name":"Old","age":969,"gender":"male"}]}`)
		in.do("PATCH /person/1", `{"age":5}`).is(http.StatusOK).has(`{"id":1,"name":null,"age":5,"gender":""}`)
		in.do("PUT /person/1", `{"name":"x"}`).is(http.StatusBadRequest).blames("gender", "must have a value")
		in.do("PATCH /person/1", `{"name":"Old"}`).is(http.StatusConflict).blames("", "unique")
		in.do("PATCH /person/1", `{"age":13}`).is(http.StatusConflict).blames("", "a rule of the table")
		requireCaching(t, s, in)
		require.Equal(t, 3, s.count(t, "person WHERE note = 'kept'"))
	})
}

func TestNarrowColumnsRefuseWhatTheyWouldAlter(t *testing.T) {
	type refusal struct{ body, field, detail string }
	for columns, refusals := range map[string][]refusal{
		"name VARCHAR(6) CHARSET latin1, age TINYINT, gender VARCHAR(8) CHARSET utf8mb3": {
			{`{"name":"Han Meimei"}`, "name", "too long"},
			{`{"name":"Li Lei  "}`, "name", "would alter"},
			{`{"name":"李雷"}`, "name", "can't hold"},
			{`{"name":"x","gender":"😀"}`, "gender", "can't hold"},
			{`{"name":"x","age":150}`, "age", "out of range"},
		},
		"name CHAR(20), age INT, gender ENUM('male', 'female')": {
			{`{"name":"x "}`, "name", "would alter"},
			{`{"name":"x","gender":"other"}`, "gender", "can't hold"},
			{`{"name":"x","gender":"MALE"}`, "gender", "would alter"},
			{`{"name":"x","gender":"2"}`, "gender", "would alter"},
		},
	} {
		s := mysqlStore(t)
		s.exec(t, "CREATE TABLE person (id INT AUTO_INCREMENT PRIMARY KEY, "+columns+")")
		s.url += "?sql_mode=''&charset=latin1" // as lax as a server's defaults can be
		in := s.start(t)
		before := in.do("POST /person", `{"name":"José","age":30,"gender":"male"}`).is(http.StatusCreated).body
		for _, bad := range refusals {
			for _, request := range []string{"POST /person", "PUT /person/1", "PATCH /person/1"} {
				in.do(request, bad.body).is(http.StatusBadRequest).blames(bad.field, bad.detail)
			}
		}
		in.get("/person").is(http.StatusOK).has(`{"people":[` + before + `],"next":null}`)
	}
}

func TestARowWithAnOddAgeSpoilsNoBatch(t *testing.T) {
	s := sqliteStore(t)
	s.exec(t, "CREATE TABLE person (id INTEGER PRIMARY KEY, name TEXT, age TEXT, gender TEXT)")
	s.exec(t, "INSERT INTO person VALUES (1, 'a', '', 'x'), (2, 'b', '30', 'x')")
	s.start(t).get("/person?ids=1,2").is(http.StatusOK).has(`{"missing":[],"people":[
		{"id":1,"name":"a","age":null,"gender":"x"},{"id":2,"name":"b","age":30,"gender":"x"}]}`)
}

func TestATableWithoutTheColumnsStopsTheStart(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store) {
		s.exec(t, "CREATE TABLE person (id INTEGER PRIMARY KEY, name TEXT)")
		_, err := s.tryStart(t)
		require.ErrorContains(t, err, "columns id, name, age and gender")
	})
}
