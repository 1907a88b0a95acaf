package testenv

import (
	"testing"

	"github.com/personsvc/personsvc/internal/servers"
)

// Start runs anything from package servers until the test ends, as in
// Start(t, servers.StartCluster, servers.RedisOptions{}).
func Start[O any, S interface{ Close() }](t testing.TB, start func(O) (S, error), options O) S {
	t.Helper()
	server, err := start(options)
	return own(t, server, err)
}

// ZooKeeper starts a server that the test may kill, freeze and restart.
func ZooKeeper(t testing.TB) *servers.Process {
	t.Helper()
	server, err := servers.StartZooKeeper()
	return own(t, server, err)
}

// Proxy starts a proxy to the server at upstream, through which the test can damage the network.
func Proxy(t testing.TB, upstream string) *servers.Proxy {
	t.Helper()
	return Start(t, servers.StartProxy, upstream)
}
