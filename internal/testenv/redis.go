package testenv

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/personsvc/personsvc/internal/servers"
)

// A RedisServer is an empty Redis of one test's own.
type RedisServer struct {
	Addr   string        // host:port
	URL    string        // for --redis
	Client *redis.Client // obeys context deadlines; closed with the test
}

// Redis starts a server with the given arguments, such as "--maxmemory", "8mb".
func Redis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	if !useContainers() {
		server := RedisProcess(t, args...)
		return &RedisServer{Addr: server.Addr, URL: server.URL, Client: server.Client}
	}
	container, err := startRedisContainer(args)
	addr := own(t, container, err).addr
	return &RedisServer{Addr: addr, URL: "redis://" + addr, Client: RedisClient(t, addr)}
}

// RedisClient returns one more client, for the server or Proxy at addr.
func RedisClient(t testing.TB, addr string) *redis.Client {
	client := servers.RedisOptions{}.NewClient(addr)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// RedisProcess starts a server that the test may kill, freeze and restart.
func RedisProcess(t testing.TB, args ...string) *servers.Redis {
	t.Helper()
	return Start(t, servers.StartRedis, servers.RedisOptions{Args: args})
}
