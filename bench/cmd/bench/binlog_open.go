package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// rowsAtOnce is far below the size of a change that would reset the cache.
const rowsAtOnce = 1000

// besideTransaction runs work while updates of all but the hot ids are uncommitted.
func (b *binlogRun) besideTransaction(ctx context.Context, work func() error) (err error) {
	tx, err := b.db.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Rollback()) }()
	if err := b.changeRows(ctx, tx.ExecContext, b.uncommitted); err != nil {
		return err
	}
	return work()
}

// besideSnapshot runs work while a snapshot is open that is older than many committed changes.
func (b *binlogRun) besideSnapshot(ctx context.Context, work func() error) (err error) {
	tx, err := b.db.DB.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Rollback()) }()
	if _, err := tx.ExecContext(ctx, "SELECT name FROM person WHERE id = 1"); err != nil { // the first read takes it
		return err
	}
	if err := b.changeRows(ctx, b.db.DB.ExecContext, b.changes); err != nil {
		return err
	}
	return work()
}

// changeRows makes n changes to the rows after the hot ids, going round if need be.
func (b *binlogRun) changeRows(ctx context.Context, exec func(context.Context, string, ...any) (sql.Result, error), n int) error {
	for done := 0; done < n; done += rowsAtOnce {
		first := hotIDs + 1 + done%b.uncommitted
		result, err := exec(ctx, growOlder+" WHERE id BETWEEN ? AND ?", first, first+rowsAtOnce-1)
		if err != nil {
			return err
		}
		if changed, _ := result.RowsAffected(); changed != rowsAtOnce {
			return fmt.Errorf("an update of %d rows changed %d", rowsAtOnce, changed)
		}
	}
	return nil
}
