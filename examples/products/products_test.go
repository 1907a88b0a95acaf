package products_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
	"github.com/personsvc/personsvc/cachex/binlog"
	"github.com/personsvc/personsvc/examples/products"
	"github.com/personsvc/personsvc/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestFollowingTheBinaryLog(t *testing.T) {
	testPriceChange(t, false, products.Catalog.SetPrice)
}

func TestRecordingInTheTransaction(t *testing.T) {
	testPriceChange(t, true, products.Catalog.SetPriceRecorded)
}

// newShop sets a database up as its owner would, and returns the DSN of an account that can only serve.
func newShop(t *testing.T, recorded bool) (dsn string) {
	database := testenv.MySQL(t)
	database.Exec(products.Table + "; INSERT INTO product VALUES ('Tea-1', 'Green tea', 450)")
	require.NoError(t, cachex.MySQL.Migrate(t.Context(), database.DB))
	database.Exec(fmt.Sprintf("CREATE USER %[1]s; GRANT SELECT, INSERT, UPDATE, DELETE ON %[1]s.* TO %[1]s", database.Name))
	if !recorded {
		database.Exec("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + database.Name)
	}
	return fmt.Sprintf("%[1]s@tcp(%[2]s)/%[1]s", database.Name, database.Addr)
}

func testPriceChange(t *testing.T, recorded bool, setPrice func(products.Catalog, context.Context, string, int64) error) {
	ctx, dsn, redis := t.Context(), newShop(t, recorded), testenv.Redis(t)
	startInstance := func() products.Catalog {
		db, err := sql.Open("mysql", dsn)
		require.NoError(t, err)
		t.Cleanup(func() { _ = db.Close() })
		config := cachex.LogConfig{DB: db, Redis: redis.Client}
		if !recorded {
			config.Changes, err = binlog.New(dsn)
			require.NoError(t, err)
		}
		log, err := cachex.OpenLog(ctx, config)
		require.NoError(t, err)
		t.Cleanup(func() { _ = log.Close() })
		catalog, err := products.Open(ctx, db, log, recorded)
		require.NoError(t, err)
		t.Cleanup(func() { _ = catalog.Close() })
		return catalog
	}
	writer, reader := startInstance(), startInstance()

	found, err := reader.GetMany(ctx, []string{"tea-1", "coffee", "\xff"})
	require.NoError(t, err)
	assert.Equal(t, map[string]products.Product{"tea-1": {Title: "Green tea", Cents: 450}}, found)
	_, step, _ := reader.Trace(ctx, "TEA-1")
	assert.Equal(t, cachex.FromMemory, step)

	require.NoError(t, setPrice(writer, ctx, "téa-1", 500))
	tea, err := reader.Get(ctx, "Tea-1")
	require.NoError(t, err)
	assert.EqualValues(t, 500, tea.Cents)
}
