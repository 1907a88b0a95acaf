package binlog_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex/internal/change"
)

const items = "CREATE TABLE item (note TEXT, id INT PRIMARY KEY, owner INT DEFAULT 9, doc JSON); CREATE TABLE other (id INT PRIMARY KEY, data LONGBLOB)"

// numbers selects n from 0 up to a thousand times the given count.
func numbers(thousands int) string {
	return fmt.Sprintf("WITH RECURSIVE s (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s WHERE i < 999) SELECT 1000 * a.i + b.i AS n FROM s a, s b WHERE a.i < %d", thousands)
}

func TestRowsGiveTheirOldAndNewKeys(t *testing.T) {
	r := watch(t, items, "item(id)", "item(owner)")
	r.play(
		step{"INSERT INTO item (id, owner) VALUES (1, 7), (2, NULL)", "item(id)1 item(id)2 item(owner)7"},
		step{"UPDATE item SET note = 'x' WHERE id = 1", "item(id)1 item(owner)7"},
		step{"UPDATE item SET id = -3, owner = 8 WHERE id = 1", "item(id)-3 item(id)1 item(owner)7 item(owner)8"},
		step{"REPLACE INTO item (id) VALUES (2)", "item(id)2 item(owner)9"},
		step{"BEGIN; DELETE FROM item; ROLLBACK; INSERT INTO other (id) VALUES (1)", ""},
		step{"DELETE FROM item WHERE id = 2", "item(id)2 item(owner)9"},
		step{"INSERT INTO cachex_inbox (kind, topic, row_key) VALUES (0, 'Item', 'k'), (2, 'Item', '')", "Itemk Itemrebuild"},
	)
}

func TestEveryFormOfLoggingGivesTheSameKeys(t *testing.T) {
	r := watch(t, items, "item(id)")
	for _, setting := range []string{
		"SET binlog_row_image = MINIMAL",
		"SET binlog_row_image = NOBLOB",
		"SET binlog_format = MIXED; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
		r.on("SET binlog_transaction_compression = ON", "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10"),
		r.on("SET binlog_row_value_options = PARTIAL_JSON, binlog_rows_query_log_events = ON", "SET GLOBAL log_bin_compress = OFF"),
		"SET GLOBAL binlog_row_metadata = FULL",
		"SET GLOBAL binlog_row_metadata = DEFAULT; SET GLOBAL binlog_checksum = NONE",
		r.on("SET binlog_transaction_compression = ON", "DO 0"),
		"SET GLOBAL binlog_checksum = CRC32",
	} {
		r.play(
			step{setting + `; INSERT INTO item (id, note, doc) VALUES (1, REPEAT('x', 9000), '{"a": "a long value"}')`, "1"},
			step{setting + "; UPDATE item SET doc = JSON_REPLACE(doc, '$.a', 'b')", "1"},
			step{setting + "; BEGIN; UPDATE item SET id = 2; REPLACE INTO other VALUES (1, 'x'); COMMIT", "1 2"},
			step{setting + "; DELETE FROM item WHERE id > 0", "2"},
		)
		r.handOver()
	}
}

func TestAnImageWithoutTheKeyIsNoGuess(t *testing.T) {
	r := watch(t, items+"; INSERT INTO item (id) VALUES (1)", "item(owner)")
	const minimal = "SET binlog_row_image = MINIMAL; "
	r.play(
		step{minimal + "UPDATE item SET note = 'x'", "flush"},
		step{minimal + "UPDATE item SET owner = 5", "5 flush"},
		step{minimal + "DELETE FROM item WHERE id = 1", "flush"},
		step{minimal + "INSERT INTO item (id) VALUES (2)", "reset"},
	)
	watch(t, "CREATE TABLE one (id INT PRIMARY KEY DEFAULT 7)", "one(id)").play(step{minimal + "INSERT INTO one VALUES ()", "reset"})
}

func TestAKeyIsWrittenAsSelectGivesIt(t *testing.T) {
	for _, c := range []struct{ column, value, key string }{
		{"TINYINT UNSIGNED", "255", "255"},
		{"MEDIUMINT UNSIGNED", "16777215", "16777215"},
		{"MEDIUMINT", "-8388608", "-8388608"},
		{"INT(6) ZEROFILL", "7", "7"},
		{"BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"},
		{"DECIMAL(20, 0)", "120", "120"},
		{"DECIMAL(6, 2)", "-0.5", "-0.50"},
		{"BINARY(4)", "'ab'", "ab\x00\x00"},
		{"VARBINARY(300)", "x'00ff00'", "\x00\xff\x00"},
		{"CHAR(100) CHARSET utf8mb4", "'李雷 '", "李雷"},
		{"VARCHAR(9) CHARSET latin1", "'José€'", "José€"},
		{"TEXT CHARSET gbk", "'plain'", "plain"},
		{"ENUM('a', 'it''s')", "'it''s'", "it's"},
		{"DATE", "'2020-02-29'", "2020-02-29"},
		{"VARCHAR(9) CHARSET gbk", "'李雷'", "reset"},
		{"VARCHAR(9) CHARSET utf16", "'a'", "reset"},
		{"DOUBLE", "1.5", "reset"},
	} {
		t.Run(c.column, func(t *testing.T) {
			watch(t, "CREATE TABLE t (id INT PRIMARY KEY, k "+c.column+")", "t(k)").play(step{"INSERT INTO t VALUES (1, " + c.value + ")", c.key})
		})
	}
}

func TestKeysOfSeveralColumnsAndOfNone(t *testing.T) {
	watch(t, "CREATE TABLE t (a INT, b VARCHAR(9), PRIMARY KEY (a, b)); CREATE TABLE rates (n INT)", "t(b,a)", "rates()").play(
		step{"INSERT INTO t VALUES (10, 'x:y')", "t(b,a)3:x:y2:10"},
		step{"SET binlog_row_image = MINIMAL; UPDATE t SET a = 2", "t(b,a)3:x:y1:2 t(b,a)3:x:y2:10"},
		step{"INSERT INTO rates VALUES (1)", "rates()reset"},
	)
}

func TestLargeTransactionsAndRows(t *testing.T) {
	r := watch(t, items, "item(id)")
	r.Exec("INSERT INTO item (id) " + numbers(100))
	r.Exec("UPDATE item SET id = id + 1000000")
	changes := r.changes()
	require.Len(t, changes, 300_000)
	require.NotContains(t, changes, change.Change{Topic: "item(id)", Kind: change.Reset})

	r.Exec("SET GLOBAL max_allowed_packet = 64 * 1024 * 1024")
	r.play(
		step{"INSERT INTO item (id) " + numbers(251), "reset"},
		step{"BEGIN; INSERT INTO other VALUES (1, REPEAT('x', 40000000)); DELETE FROM item WHERE id = 5; COMMIT", "5"},
	)
}

func TestCascades(t *testing.T) {
	r := watch(t, `CREATE TABLE shop (id INT PRIMARY KEY, name TEXT);
		CREATE TABLE orders (id INT PRIMARY KEY, shop INT, note TEXT, FOREIGN KEY (shop) REFERENCES shop (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE tag (id INT PRIMARY KEY);
		CREATE TABLE line (id INT PRIMARY KEY, orders INT, tag INT,
			FOREIGN KEY (orders) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE, FOREIGN KEY (tag) REFERENCES tag (id));
		INSERT INTO shop (id) VALUES (1); INSERT INTO orders (id, shop) VALUES (1, 1), (2, 1); INSERT INTO tag VALUES (1)`,
		"line(id)", "line(orders)")
	r.play(
		step{"INSERT INTO orders (id) VALUES (3); UPDATE orders SET note = 'x'; UPDATE shop SET id = 2; DELETE FROM tag", ""},
		step{"UPDATE orders SET id = 4 WHERE id = 1", "line(id)reset line(orders)1 line(orders)4"},
		step{"DELETE FROM orders WHERE id = 2", "line(id)flush line(orders)2"},
		step{"DELETE FROM shop", "line(id)flush line(orders)flush"},
	)
}

func TestACascadeThatIsAddedLaterOrLeadsToItsOwnTable(t *testing.T) {
	watch(t, "CREATE TABLE node (id INT PRIMARY KEY, up INT); INSERT INTO node VALUES (1, NULL), (2, 1), (3, 2)", "node(id)").play(
		step{"DELETE FROM node WHERE id = 3", "3"},
		step{"ALTER TABLE node ADD FOREIGN KEY (up) REFERENCES node (id) ON DELETE SET NULL", "reset"},
		step{"DELETE FROM node WHERE id = 1", "1 flush"},
	)
}

func TestACascadeFromATableThatKeepsItsHistory(t *testing.T) {
	watch(t, `CREATE TABLE org (id INT PRIMARY KEY) /*M! WITH SYSTEM VERSIONING */; INSERT INTO org VALUES (5);
		CREATE TABLE item (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES org (id) ON DELETE CASCADE)`, "item(id)").
		play(step{"DELETE FROM org", "5"})
}

func TestACascadeFromBeyondATableThatTheAccountCannotSee(t *testing.T) {
	r := watch(t, "CREATE TABLE item (id INT PRIMARY KEY, up INT)", "item(id)")
	far := r.Name + "_far"
	t.Cleanup(func() { r.Exec("DROP TABLE item; DROP DATABASE " + far) })
	r.play(
		step{fmt.Sprintf(`CREATE DATABASE %[1]s; CREATE TABLE %[1]s.top (id INT PRIMARY KEY); INSERT INTO %[1]s.top VALUES (1);
			CREATE TABLE %[1]s.mid (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES top (id) ON DELETE CASCADE);
			ALTER TABLE item ADD FOREIGN KEY (up) REFERENCES %[1]s.mid (id) ON DELETE CASCADE`, far), "reset"},
		step{"DELETE FROM " + far + ".top", "reset"},
	)
}
