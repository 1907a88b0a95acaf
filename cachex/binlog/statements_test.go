package binlog_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDDLResetsOnlyTheTablesThatItNames(t *testing.T) {
	r := watch(t, items, "item(id)")
	r.play(
		step{"ALTER TABLE other ADD items INT; CREATE TABLE item_copy (id INT); ANALYZE TABLE item", ""},
		step{"CREATE VIEW v AS SELECT * FROM item; CREATE TRIGGER g BEFORE DELETE ON item FOR EACH ROW DO 0", ""},
		step{"CREATE DATABASE " + r.Name + "_2; USE " + r.Name + "_2; CREATE TABLE item (id INT); INSERT INTO item VALUES (1); DROP DATABASE " + r.Name + "_2", ""},
		step{"/* tool */ -- at work\n TRUNCATE `item`", "flush"},
		step{"USE mysql; TRUNCATE " + r.Name + ".item", "flush"},
		step{"/*!40000 ALTER TABLE item ADD extra INT FIRST */; INSERT INTO item (id, extra) VALUES (1, 2)", "1 reset"},
		step{"CREATE TABLE next (id BIGINT PRIMARY KEY); RENAME TABLE item TO old, next TO item", "reset"},
		step{"INSERT INTO item VALUES (4); DELETE FROM old", "4"},
		step{"ALTER TABLE item PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (9), PARTITION high VALUES LESS THAN MAXVALUE)", "reset"},
		step{"ALTER TABLE item DROP PARTITION low", "flush"},
		step{"DROP TABLE item", "reset"},
		step{"CREATE TABLE item (name TEXT, id INT); INSERT INTO item VALUES ('x', 6)", "6 reset"},
	)
}

// The row is read by a definition in which its key is another column. The reset must come with it.
func TestRowsThatAreOlderThanTheDefinitionComeWithAReset(t *testing.T) {
	r := watch(t, "CREATE TABLE item (id INT PRIMARY KEY, n INT)", "item(id)")
	r.handOver()
	r.play(step{"INSERT INTO item VALUES (1, 2); ALTER TABLE item MODIFY n INT FIRST", "2 reset"})
}

func TestAReaderThatTakesOverAgainReadsTheDefinitionsAnew(t *testing.T) {
	r := watch(t, `CREATE TABLE org (id INT PRIMARY KEY); INSERT INTO org VALUES (5);
		CREATE TABLE item (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES org (id) ON DELETE CASCADE)`, "item(id)")
	first := r.watcher
	r.handOver()
	r.play(step{"RENAME TABLE org TO team; ALTER TABLE team ADD tenant INT NOT NULL DEFAULT 77 FIRST", "reset"})
	r.watcher = first
	r.play(step{"DELETE FROM team", "5"})
}

func TestAWriteThatIsLoggedAsAStatementResetsEverything(t *testing.T) {
	r := watch(t, items+"; CREATE TRIGGER g AFTER INSERT ON other FOR EACH ROW DELETE FROM item", "item(id)")
	const asText = "SET binlog_format = STATEMENT; "
	r.play(
		step{asText + "INSERT INTO item (id) VALUES (1)", "reset"},
		step{asText + "INSERT INTO other (id) VALUES (1)", "reset"},
		step{asText + "CREATE /* a copy */ TABLE third SELECT 1 AS n", "reset"},
		step{asText + "CREATE TABLE fourth (kind ENUM('text', 'select'))", ""},
		step{asText + r.on("/*M! commit */", "ANALYZE") + " UPDATE other SET id = 2", "reset"},
		step{asText + "DELETE FROM cachex_members WHERE id = 1", ""},
	)
}

func TestXARowsAreVoidedWhenTheyCommit(t *testing.T) {
	r := watch(t, items, "item(id)")
	prepare := func(id string) step {
		return step{"XA START 'x" + id + "'; INSERT INTO item (id) VALUES (" + id + "); XA END 'x" + id + "'; XA PREPARE 'x" + id + "'", id}
	}
	// A prepared transaction is free for others only once its connection has ended.
	finish := func(statement string) {
		require.Eventually(t, func() bool {
			_, err := r.DB.ExecContext(t.Context(), statement)
			return err == nil
		}, patience, pause)
	}
	r.play(prepare("1"), prepare("2"), prepare("3"))
	finish("XA ROLLBACK 'x2'")
	require.Empty(t, r.read())
	finish("XA COMMIT 'x1'")
	require.Equal(t, "1", r.read())
	r.awaitRepeat("1")
	r.play(step{"XA START 'y'; INSERT INTO item (id) VALUES (4); XA END 'y'; XA COMMIT 'y' ONE PHASE", "4"})

	r.handOver()
	finish("XA COMMIT 'x3'")
	require.Equal(t, "reset", r.read())
}

func TestATableThatIsCreatedUnloggedGetsAnotherVersion(t *testing.T) {
	r := watch(t, items, "item(id)")
	before := r.query.Versions["item(id)"]
	r.session("SET sql_log_bin = 0; DO SLEEP(1); DROP TABLE item; CREATE TABLE item (id INT PRIMARY KEY)") // the time is in seconds
	r.play(step{"INSERT INTO item VALUES (3)", "3"})
	require.NotEqual(t, before, r.query.Versions["item(id)"])
	r.awaitRepeat("reset")
}

func TestThePlaceLeadsThroughRotationButNotThroughALoss(t *testing.T) {
	for _, running := range []bool{true, false} {
		r := watch(t, items, "item(id)")
		play := func(s step) {
			if !running {
				r.handOver()
			}
			r.play(s)
		}
		play(step{"INSERT INTO item (id) VALUES (1); FLUSH BINARY LOGS; FLUSH BINARY LOGS; INSERT INTO item (id) VALUES (2)", "1 2"})
		play(step{"FLUSH BINARY LOGS", ""})
		reset := r.on("RESET BINARY LOGS AND GTIDS", "RESET MASTER")
		play(step{reset, "reset"})
		play(step{"INSERT INTO item (id) VALUES (3)", "3"})

		// The same name, and the same offsets.
		r.handOver()
		r.play(step{"DO SLEEP(1); " + reset + "; INSERT INTO item (id) VALUES (4); INSERT INTO item (id) VALUES (5)", "reset"})
		play(step{"DELETE FROM item WHERE id = 1", "1"})
	}
}
