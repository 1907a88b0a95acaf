// Package repository reads and writes the person table. It knows nothing of the cache.
package repository

import (
	"context"
	"fmt"

	"gorm.io/gorm"
)

const (
	table         = "person"
	personColumns = "id, name, age, gender"
	selectPeople  = "SELECT " + personColumns + " FROM " + table
)

// Pools keeps the kinds of work apart, so that none can take another's connections.
type Pools struct {
	Loads  *gorm.DB // the cache's loads and id scans
	Lists  *gorm.DB
	Writes *gorm.DB // on MySQL, must count the rows that an UPDATE matches, not those it changes
}

// A Tx is the transaction of a write.
type Tx = gorm.ConnPool

// A Recorder is called in the transaction of each write, once the row has been changed.
type Recorder func(ctx context.Context, tx Tx, id int64) error

// People is the person table.
type People struct {
	pools        Pools
	plainColumns bool     // see storesExactly
	record       Recorder // optional
}

// New checks that the table has the columns of a person, and notes their types.
func New(ctx context.Context, pools Pools) (*People, error) {
	plain, err := hasPlainColumns(pools.Lists.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("reading the columns id, name, age and gender of the table %s: %w", table, err)
	}
	return &People{pools: pools, plainColumns: plain}, nil
}

// Recording returns the same table, with writes that call record.
func (p *People) Recording(record Recorder) *People {
	recording := *p
	recording.record = record
	return &recording
}
