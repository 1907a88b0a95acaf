package migrations

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/personsvc/personsvc/cachex"
)

// The version table as goose makes it.
const (
	mysqlVersions = `(
  id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  version_id BIGINT NOT NULL,
  is_applied BOOLEAN NOT NULL,
  tstamp DATETIME NULL DEFAULT CURRENT_TIMESTAMP
)`
	sqliteVersions = `(
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  version_id INTEGER NOT NULL,
  is_applied INTEGER NOT NULL,
  tstamp TIMESTAMP DEFAULT (datetime('now'))
)`
)

// Script returns every migration as input for the mysql or sqlite3 client. It records the
// versions as Up does, and is safe to run on a database that has some or all of them.
func Script(dialect cachex.Dialect) (string, error) {
	columns := mysqlVersions
	if dialect == cachex.SQLite {
		columns = sqliteVersions
	}
	forClient := strings.NewReplacer("-- +goose NO TRANSACTION\n", "", "-- +goose Up\n", "", "SELECT 1;\n", "")

	paths, err := fs.Glob(files, folder(dialect)+"/*.sql")
	if err != nil {
		return "", err
	}
	var script strings.Builder
	fmt.Fprintf(&script, "-- The schema of personsvc, for %s.\n\n", folder(dialect))
	fmt.Fprintf(&script, "CREATE TABLE IF NOT EXISTS %s %s;\n%s", versionTable, columns, recordVersion(0))
	for _, path := range paths {
		text, err := files.ReadFile(path)
		if err != nil {
			return "", err
		}
		version, err := goose.NumericComponent(path)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&script, "\n%s%s", forClient.Replace(string(text)), recordVersion(version))
	}
	return script.String() + "\n" + dialect.Script("Person"), nil
}

func recordVersion(version int64) string {
	return fmt.Sprintf(`INSERT INTO %[1]s (version_id, is_applied)
  SELECT %[2]d, TRUE FROM (SELECT 1) AS one WHERE NOT EXISTS (SELECT 1 FROM %[1]s WHERE version_id = %[2]d);
`, versionTable, version)
}
