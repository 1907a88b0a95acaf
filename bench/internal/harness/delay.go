package harness

import (
	"time"

	"github.com/personsvc/personsvc/internal/servers"
)

// Delay starts a proxy that holds back each answer of the server at addr by d.
func Delay(addr string, d time.Duration) (*servers.Proxy, error) {
	proxy, err := servers.StartProxy(addr)
	if err != nil {
		return nil, err
	}
	if err := proxy.Delay(d); err != nil {
		proxy.Close()
		return nil, err
	}
	return proxy, nil
}
