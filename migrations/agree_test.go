package migrations

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
)

var update = flag.Bool("update", false, "rewrite the migrations that come from cachex")

func TestMigrationsAgreeWithTheLibrary(t *testing.T) {
	for _, dialect := range []cachex.Dialect{cachex.MySQL, cachex.SQLite} {
		for name, statements := range map[string][]string{
			"00002_change_log.sql": dialect.Schema(),
			"00003_triggers.sql":   triggers(dialect),
		} {
			path, want := folder(dialect)+"/"+name, asMigration(dialect, statements)
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(want), 0o600))
				continue
			}
			got, err := files.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, want, string(got), "%s: go test ./migrations -run Agree -update rewrites it", path)
		}
	}
}

func asMigration(dialect cachex.Dialect, statements []string) string {
	var text strings.Builder
	if dialect == cachex.MySQL {
		text.WriteString("-- +goose NO TRANSACTION\n")
	}
	text.WriteString("-- +goose Up\n")
	for _, statement := range statements {
		statement = strings.TrimSpace(statement) + ";\n"
		if strings.Count(statement, ";") > 1 {
			statement = "-- +goose StatementBegin\n" + statement + "-- +goose StatementEnd\n"
		}
		text.WriteString(statement + "\n")
	}
	return strings.TrimSuffix(text.String(), "\n")
}
