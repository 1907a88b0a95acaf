// Package products caches a table that has a string key, in the two ways that cachex offers: by following
// the binary log, and by recording each change in the writer's own transaction.
package products

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/personsvc/personsvc/cachex"
)

// Table creates the table, in MySQL.
const Table = "CREATE TABLE product (sku VARCHAR(32) PRIMARY KEY, title VARCHAR(100) NOT NULL, cents BIGINT NOT NULL)"

// A Product is a row of the table.
type Product struct {
	Title string `json:"title"`
	Cents int64  `json:"cents"`
}

// A Catalog reads products through the cache.
type Catalog struct {
	*cachex.Cache[string, Product]
	db *sql.DB
}

// Open returns a catalog on a database that has had cachex.MySQL.Migrate. The log must follow the binary
// log, unless recorded says that every writer calls SetPriceRecorded.
func Open(ctx context.Context, db *sql.DB, log *cachex.Log, recorded bool) (catalog Catalog, err error) {
	catalog.db = db
	catalog.Cache, err = cachex.New(ctx, cachex.Config[string, Product]{
		Name:       "Product",
		Log:        log,
		Load:       catalog.load,
		Canonical:  strings.ToUpper, // the column ignores case
		NoTriggers: recorded,
	})
	return catalog, err
}

func (c Catalog) load(ctx context.Context, skus []string) (map[string]Product, error) {
	args := make([]any, len(skus))
	for i, sku := range skus {
		args[i] = strings.ToValidUTF8(sku, "\uFFFD") // bytes that MySQL refuses would fail everybody's batch
	}
	rows, err := c.db.QueryContext(ctx, "SELECT sku, title, cents FROM product WHERE sku IN (?"+strings.Repeat(",?", len(skus)-1)+")", args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	products := map[string]Product{}
	for rows.Next() {
		var sku string
		var p Product
		if err := rows.Scan(&sku, &p.Title, &p.Cents); err != nil {
			return nil, err
		}
		products[sku] = p
	}
	return products, rows.Err()
}

const updatePrice = "UPDATE product SET cents = ? WHERE sku = ?"

// SetPrice leaves it to the binary log to say which row changed, and waits until no instance has the old price.
func (c Catalog) SetPrice(ctx context.Context, sku string, cents int64) error {
	_, err := c.db.ExecContext(ctx, updatePrice, cents, sku)
	return errors.Join(err, c.Invalidate(ctx, sku))
}

// SetPriceRecorded logs the change itself, for a server that has no binary log.
func (c Catalog) SetPriceRecorded(ctx context.Context, sku string, cents int64) error {
	tx, err := c.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	// The column also ignores accents, which Canonical does not, so log the spelling that is stored.
	if err := tx.QueryRowContext(ctx, "SELECT sku FROM product WHERE sku = ? FOR UPDATE", sku).Scan(&sku); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, updatePrice, cents, sku); err != nil {
		return err
	}
	if err := c.Record(ctx, tx, sku); err != nil {
		return err
	}
	return errors.Join(tx.Commit(), c.Invalidate(ctx, sku))
}
