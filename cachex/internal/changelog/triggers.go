package changelog

import (
	"fmt"
	"strings"
)

var events = [...]string{"INSERT", "UPDATE", "DELETE"}

func triggerName(topic, event string) string {
	return "cachex_" + topic + "_" + strings.ToLower(event)
}

// Triggers returns the statements that make every change of table a note under topic.
func (d *Dialect) Triggers(topic, table, keyColumn string) []string {
	statements := make([]string, len(events))
	for i, event := range events {
		statements[i] = d.trigger(trigger{quoted(triggerName(topic, event)), event, topic, quoted(table), quoted(keyColumn)})
	}
	return statements
}

// quoted uses backticks, which SQLite takes too, and never mistakes for a string.
func quoted(identifier string) string { return "`" + strings.ReplaceAll(identifier, "`", "``") + "`" }

// A trigger describes one trigger. Its identifiers are quoted already.
type trigger struct{ name, event, topic, table, column string }

// keys returns the key that the event always notes and, for an update, the one that it may have replaced.
func (t trigger) keys() (key, oldKey string) {
	switch t.event {
	case "INSERT":
		return "NEW." + t.column, ""
	case "DELETE":
		return "OLD." + t.column, ""
	default:
		return "NEW." + t.column, "OLD." + t.column
	}
}

func (t trigger) topicLiteral() string { return "'" + strings.ReplaceAll(t.topic, "'", "''") + "'" }

const insertNote = "INSERT INTO cachex_changes (kind, topic, row_key)"

// mysqlTrigger counts a statement's rows in session variables, using NOW(6) to tell statements apart. A
// replayed binary log pins NOW(6) to a whole second across many statements, so those are not counted.
func mysqlTrigger(t trigger) string {
	note := func(kind Kind, key string) string {
		return fmt.Sprintf("%s VALUES (%d, %s, %s);", insertNote, kind, t.topicLiteral(), key)
	}
	// Go's keys are UTF-8 whatever the column's character set. Numbers and bytes are kept as they are.
	asText := func(key string) string {
		return fmt.Sprintf("IF(CHARSET(%[1]s) = 'binary', CAST(%[1]s AS BINARY), CAST(CONVERT(%[1]s USING utf8mb4) AS BINARY))", key)
	}
	key, oldKey := t.keys()
	notes := note(Change, asText(key))
	if oldKey != "" {
		notes += fmt.Sprintf("\n    IF NOT (CAST(%s AS BINARY) <=> CAST(%s AS BINARY)) THEN\n      %s\n    END IF;",
			oldKey, key, note(Change, asText(oldKey)))
	}
	rows, at := "@"+quoted("cachex_"+t.topic+"_rows"), "@"+quoted("cachex_"+t.topic+"_at")
	return fmt.Sprintf(`CREATE TRIGGER IF NOT EXISTS %[1]s AFTER %[2]s ON %[3]s FOR EACH ROW BEGIN
  SET %[4]s = IF(%[5]s <=> NOW(6) + 0 AND MICROSECOND(NOW(6)) > 0, %[4]s + 1, 1), %[5]s = NOW(6) + 0;
  IF %[4]s <= %[6]d THEN
    %[7]s
  ELSEIF %[4]s = %[6]d + 1 THEN
    %[8]s
  END IF;
END`, t.name, t.event, t.table, rows, at, bulkRows, notes, note(Reset, "NULL"))
}

// sqliteTrigger counts a statement's rows in cachex_topics. SQLite's clock stands still during a
// statement, and one that changes bulkRows rows outlasts a tick, so the next one starts a new count.
func sqliteTrigger(t trigger) string {
	note := func(kind Kind, key, condition string) string {
		return fmt.Sprintf("  %s SELECT %d, topic, %s FROM cachex_topics WHERE topic = %s AND %s;\n",
			insertNote, kind, key, t.topicLiteral(), condition)
	}
	key, oldKey := t.keys()
	few := fmt.Sprint("statement_rows <= ", bulkRows)
	notes := note(Change, key, few)
	if oldKey != "" {
		notes += note(Change, oldKey, fmt.Sprintf("%s AND %s IS NOT %s COLLATE BINARY", few, oldKey, key))
	}
	notes += note(Reset, "NULL", fmt.Sprint("statement_rows = ", bulkRows+1))
	return fmt.Sprintf(`CREATE TRIGGER IF NOT EXISTS %s AFTER %s ON %s BEGIN
  INSERT INTO cachex_topics (topic, statement_us, statement_rows) VALUES (%s, %s, 1)
    ON CONFLICT (topic) DO UPDATE SET statement_us = excluded.statement_us,
      statement_rows = CASE statement_us WHEN excluded.statement_us THEN statement_rows + 1 ELSE 1 END;
%sEND`, t.name, t.event, t.table, t.topicLiteral(), sqliteClock, notes)
}
