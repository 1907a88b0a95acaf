// Package testenv gives tests real servers, and removes them afterwards.
//
// MySQL and Redis come from testcontainers where a Docker engine answers, else from local binaries.
// The servers that a test may kill or freeze are always local. A test whose server is missing is
// skipped, or fails if TEST_NO_SKIP is set, as it is by make test.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/internal/servers"
)

// run is what the tests of one package share.
var run struct {
	sync.Mutex
	inMain   bool
	skipped  map[string]int // tests, by reason
	cleanups []func()
}

// Main is the TestMain of a package that uses servers. It runs the tests, stops the servers that they
// shared, and says what was skipped.
func Main(m *testing.M) {
	run.inMain, run.skipped = true, map[string]int{}
	m.Run()
	for _, cleanup := range run.cleanups {
		cleanup()
	}
	for reason, tests := range run.skipped {
		announce(fmt.Sprintf("%s: skipped %d: %s (make test installs it)\n", filepath.Base(os.Args[0]), tests, reason))
	}
}

// announce prints a line where the user will see it. Without -v, go test hides the output of a
// package that passes, so the line goes to the go command's own standard error, or the terminal.
func announce(line string) {
	if !testing.Verbose() {
		for _, path := range []string{fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), "/dev/tty"} {
			if out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
				defer out.Close()
				fmt.Fprint(out, line)
				return
			}
		}
	}
	fmt.Print(line)
}

// Missing ends a test that needs something this machine lacks, as in Missing(t, "chromium is not installed").
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("TEST_NO_SKIP") != "" {
		t.Fatalf("%s, and TEST_NO_SKIP is set", reason)
	}
	run.Lock()
	defer run.Unlock()
	if run.inMain {
		run.skipped[reason]++
	}
	t.Skip(reason)
}

// requireStarted ends the test if a server did not start.
func requireStarted(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, servers.ErrNotInstalled) {
		Missing(t, err.Error())
	}
	require.NoError(t, err)
}

// own ties a server that has just been started to the test.
func own[S interface{ Close() }](t testing.TB, server S, err error) S {
	t.Helper()
	requireStarted(t, err)
	t.Cleanup(server.Close)
	return server
}
