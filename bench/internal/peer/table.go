package peer

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	_ "github.com/go-sql-driver/mysql" // registers the driver
)

// ErrNotFound reports that no person has the id.
var ErrNotFound = errors.New("no such person")

// Person has the JSON shape that personsvc serves.
type Person struct {
	ID     int64   `json:"id"`
	Name   string  `json:"name"`
	Age    *int    `json:"age"`
	Gender *string `json:"gender"`
}

// Table is the person table, and the Store that has no cache at all.
//
// Every peer queries through it, so that none is slowed by an ORM. Its statements are
// prepared once per connection and no connection is dropped for being idle, so a query
// is one round trip.
type Table struct {
	db           *sql.DB
	read, update *sql.Stmt
}

// OpenTable connects to MySQL with a pool of the given size.
func OpenTable(ctx context.Context, dsn string, pool int) (*Table, error) {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(pool)
	db.SetMaxIdleConns(pool)

	read, readErr := db.PrepareContext(ctx, "SELECT id, name, age, gender FROM person WHERE id = ?")
	update, updateErr := db.PrepareContext(ctx, "UPDATE person SET name = ?, age = ?, gender = ? WHERE id = ?")
	if err := errors.Join(readErr, updateErr); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare: %w", err), db.Close())
	}
	return &Table{db: db, read: read, update: update}, nil
}

// Close closes the pool, and the statements with it.
func (t *Table) Close() error { return t.db.Close() }

// Read fills p with the row of that id.
func (t *Table) Read(ctx context.Context, id int64, p *Person) error {
	err := t.read.QueryRowContext(ctx, id).Scan(&p.ID, &p.Name, &p.Age, &p.Gender)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// Get implements Store.
func (t *Table) Get(ctx context.Context, id int64) ([]byte, error) {
	var p Person
	if err := t.Read(ctx, id, &p); err != nil {
		return nil, err
	}
	return json.Marshal(p)
}

// Put implements Store.
func (t *Table) Put(ctx context.Context, p Person) error {
	_, err := t.update.ExecContext(ctx, p.Name, p.Age, p.Gender, p.ID)
	return err
}
