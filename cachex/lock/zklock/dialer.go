package zklock

import (
	"net"
	"sync"
	"time"
)

// A dialer chooses and dials servers for the ZooKeeper client. The client's own way looks host names
// up only once, at the start, and cannot be interrupted while it greets a silent server.
type dialer struct {
	mu       sync.Mutex
	servers  []string
	next     int
	attempts int // since the last session
	conn     net.Conn
	closed   bool
}

// Init implements zk.HostProvider.
func (d *dialer) Init(servers []string) error {
	d.servers = servers
	return nil
}

// Len implements zk.HostProvider.
func (d *dialer) Len() int { return len(d.servers) }

// Next implements zk.HostProvider. It asks for a pause each time that every server has been tried.
func (d *dialer) Next() (server string, pause bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	pause = d.attempts > 0 && d.attempts%len(d.servers) == 0
	d.attempts++
	d.next = (d.next + 1) % len(d.servers)
	return d.servers[d.next], pause
}

// Connected implements zk.HostProvider.
func (d *dialer) Connected() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attempts = 0
}

func (d *dialer) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, timeout)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		_ = conn.Close()
		return nil, net.ErrClosed
	}
	d.conn = conn
	return conn, nil
}

func (d *dialer) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.conn != nil {
		_ = d.conn.Close()
	}
}
