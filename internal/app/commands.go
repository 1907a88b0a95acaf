package app

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/personsvc/personsvc/internal/config"
	"github.com/personsvc/personsvc/internal/database"
	"github.com/personsvc/personsvc/migrations"
	"github.com/personsvc/personsvc/repository"
	"github.com/personsvc/personsvc/service"
)

// adminLockWait is short because all traffic on a table queues behind a schema change that waits for it.
const adminLockWait = 5 * time.Second

// seedConnections spreads a seed over the server's cores.
const seedConnections = 4

// Migrate brings the schema up to date, or prints the SQL for that, or removes it.
func Migrate(ctx context.Context, cfg config.Migrate, logger *slog.Logger, stdout io.Writer) error {
	source, err := cfg.Source()
	if err != nil {
		return err
	}
	if cfg.Print {
		script, err := migrations.Script(source.Dialect())
		if err == nil {
			_, err = io.WriteString(stdout, script)
		}
		return err
	}
	pools := database.NewPools(source, logger)
	defer func() { _ = pools.Close() }()
	if cfg.Remove {
		return removeSchema(ctx, pools, source, logger)
	}
	if _, err := migrateUp(ctx, pools, source, logger); err != nil {
		return err
	}
	logger.Info("the schema is up to date", "database", source.String())
	return nil
}

func connectAdmin(ctx context.Context, pools *database.Pools, source database.Source) (*sql.DB, error) {
	db, err := pools.Connect(ctx, database.Pool{Size: 2, LockWait: adminLockWait, Writes: true})
	if err != nil {
		return nil, fmt.Errorf("--database: can't open %s: %w", source, err)
	}
	return db, nil
}

func migrateUp(ctx context.Context, pools *database.Pools, source database.Source, logger *slog.Logger) (*sql.DB, error) {
	db, err := connectAdmin(ctx, pools, source)
	if err != nil {
		return nil, err
	}
	if err := migrations.Up(ctx, db, source.Dialect(), logger); err != nil {
		return nil, fmt.Errorf("migrating %s: %w", source, err)
	}
	return db, nil
}

func removeSchema(ctx context.Context, pools *database.Pools, source database.Source, logger *slog.Logger) error {
	db, err := connectAdmin(ctx, pools, source)
	if err != nil {
		return err
	}
	if err := migrations.Remove(ctx, db, source.Dialect()); err != nil {
		return fmt.Errorf("removing our tables from %s: %w", source, err)
	}
	logger.Info("removed our tables and triggers; the person table stays", "database", source.String())
	return nil
}

// Seed migrates if needed and adds sample people. If stderr is a terminal, it gets a progress bar.
func Seed(ctx context.Context, cfg config.Seed, logger *slog.Logger, stderr io.Writer) error {
	source, err := cfg.Source()
	if err != nil {
		return err
	}
	pools := database.NewPools(source, logger)
	defer func() { _ = pools.Close() }()
	if _, err := migrateUp(ctx, pools, source, logger); err != nil {
		return err
	}
	parallel := source.Writers(seedConnections)
	db, err := pools.OpenGorm(database.Pool{Size: parallel, LockWait: adminLockWait})
	if err != nil {
		return err
	}

	file, isFile := stderr.(*os.File)
	bar := progressbar.NewOptions(cfg.Count,
		progressbar.OptionSetVisibility(isFile && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionSetWriter(stderr), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish())
	began := time.Now()
	if err := repository.Seed(ctx, db, cfg.Count, parallel, service.RecordBulk, func(added int) { _ = bar.Add(added) }); err != nil {
		return fmt.Errorf("seeding %s, which keeps the people added so far: %w", source, err)
	}
	logger.Info("added sample people", "count", cfg.Count, "database", source.String(), "took", since(began))
	return nil
}

// healthcheck is a probe for images that have no curl.
func healthcheck(ctx context.Context, cfg config.Healthcheck) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, localURL(cfg.Listen)+"/readyz", nil)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}} // and no proxy
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answered %s", response.Status)
	}
	return nil
}

// localURL returns the URL at which this machine reaches a listening address.
func localURL(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + address
}

func since(began time.Time) string { return time.Since(began).Round(time.Millisecond).String() }
