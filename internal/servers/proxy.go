package servers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// A Proxy stands between clients and a server, to damage the network for those clients alone. A fault
// applies to open and new connections alike, until Heal.
type Proxy struct {
	Addr string // host:port for the clients

	port  *port
	proxy *toxiproxy.Proxy
}

// StartProxy starts forwarding to the server at upstream.
func StartProxy(upstream string) (*Proxy, error) {
	port, err := reservePort()
	if err != nil {
		return nil, err
	}
	host := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p := &Proxy{Addr: port.addr(), port: port, proxy: toxiproxy.NewProxy(host, upstream, port.addr(), upstream)}
	if err := p.proxy.Start(); err != nil {
		port.release()
		return nil, err
	}
	return p, nil
}

// Cut closes every connection and refuses new ones.
func (p *Proxy) Cut() { p.proxy.Stop() }

// BlackHole keeps connections open and discards all that is sent on them.
func (p *Proxy) BlackHole() error {
	return errors.Join(p.addToxic("timeout", "upstream", `{}`), p.DropReplies())
}

// DropReplies lets requests reach the server and discards its answers.
func (p *Proxy) DropReplies() error { return p.addToxic("timeout", "downstream", `{}`) }

// Delay holds every answer back by d, in whole milliseconds.
func (p *Proxy) Delay(d time.Duration) error {
	return p.addToxic("latency", "downstream", fmt.Sprintf(`{"latency":%d}`, d.Milliseconds()))
}

// Throttle lets each connection's answers through at so many kilobytes a second.
func (p *Proxy) Throttle(kilobytes int) error {
	return p.addToxic("bandwidth", "downstream", fmt.Sprintf(`{"rate":%d}`, kilobytes))
}

// Redirect closes every connection, and forwards new ones to another server, as a failover does.
func (p *Proxy) Redirect(upstream string) error {
	return p.proxy.Update(&toxiproxy.Proxy{Listen: p.Addr, Upstream: upstream, Enabled: true})
}

// Heal ends every fault. It closes the connections that lost data.
func (p *Proxy) Heal() error {
	p.proxy.Toxics.ResetToxics(context.Background())
	if err := p.proxy.Start(); !errors.Is(err, toxiproxy.ErrProxyAlreadyStarted) {
		return err
	}
	return nil
}

// Close cuts the proxy for good.
func (p *Proxy) Close() {
	p.Cut()
	p.port.release()
}

func (p *Proxy) addToxic(kind, stream, attributes string) error {
	toxic := fmt.Sprintf(`{"type":%q,"stream":%q,"attributes":%s}`, kind, stream, attributes)
	_, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
	return err
}
