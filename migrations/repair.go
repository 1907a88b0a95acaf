package migrations

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/personsvc/personsvc/cachex"
)

// Repair puts back the log tables and triggers that person has lost, as it does
// when it is restored from a dump or swapped for another table.
func Repair(ctx context.Context, db *sql.DB, dialect cachex.Dialect) error {
	return exclusively(ctx, db, dialect, func() error {
		drops, err := dropsOfStrayTriggers(ctx, db, dialect)
		if err != nil {
			return err
		}
		for _, statement := range slices.Concat(drops, dialect.Schema(), triggers(dialect)) {
			if _, err := db.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
}

func triggers(dialect cachex.Dialect) []string { return dialect.Triggers("Person", "person", "id") }

// dropsOfStrayTriggers finds the triggers that followed a renamed table, and still hold their names.
func dropsOfStrayTriggers(ctx context.Context, db *sql.DB, dialect cachex.Dialect) (drops []string, err error) {
	countStrays := `SELECT COUNT(*) FROM information_schema.triggers
		WHERE trigger_schema = DATABASE() AND trigger_name = ? AND event_object_table <> 'person'`
	if dialect == cachex.SQLite {
		countStrays = `SELECT COUNT(*) FROM sqlite_master
			WHERE type = 'trigger' AND name = ? AND tbl_name <> 'person' COLLATE NOCASE`
	}
	for _, event := range []string{"insert", "update", "delete"} {
		name, strays := "cachex_Person_"+event, 0
		if err := db.QueryRowContext(ctx, countStrays, name).Scan(&strays); err != nil {
			return nil, err
		}
		if strays > 0 {
			drops = append(drops, fmt.Sprintf("DROP TRIGGER IF EXISTS `%s`", name))
		}
	}
	return drops, nil
}
