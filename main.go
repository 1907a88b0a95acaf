// Personsvc is a Person REST service on MySQL or SQLite, behind a cache that protects
// the database and serves nothing stale. Run "personsvc --help" for its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/personsvc/personsvc/internal/app"
)

// version is stamped on a release with -ldflags "-X main.version=v1.2.3".
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(app.Main(ctx, os.Args[1:], version, os.Stdout, os.Stderr))
}
