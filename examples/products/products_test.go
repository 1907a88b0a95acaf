package products_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
	"github.com/personsvc/personsvc/examples/products"
	"github.com/personsvc/personsvc/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestWithTriggers(t *testing.T) {
	testPriceChange(t, cachex.MySQL.Triggers("Product", "product", "sku"), products.Catalog.SetPrice)
}

func TestRecordingInTheTransaction(t *testing.T) {
	testPriceChange(t, nil, products.Catalog.SetPriceRecorded)
}

func testPriceChange(t *testing.T, triggers []string, setPrice func(products.Catalog, context.Context, string, int64) error) {
	ctx, database, redis := t.Context(), testenv.MySQL(t), testenv.Redis(t)
	database.Exec(products.Table + "; INSERT INTO product VALUES ('Tea-1', 'Green tea', 450)")
	for _, statement := range append(cachex.MySQL.Schema(), triggers...) {
		database.Exec(statement)
	}
	startInstance := func() products.Catalog {
		log, err := cachex.OpenLog(ctx, cachex.LogConfig{DB: database.DB, Redis: redis.Client})
		require.NoError(t, err)
		t.Cleanup(func() { _ = log.Close() })
		catalog, err := products.Open(ctx, database.DB, log, triggers == nil)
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
