package zklock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

const timeout = 500 * time.Millisecond // for one request

var (
	errNoSession = errors.New("zklock: no session with ZooKeeper")
	errTimeout   = errors.New("zklock: ZooKeeper did not answer in time")
)

// A session is the connection to ZooKeeper, and the owner of every goroutine that uses it.
type session struct {
	config        Config
	conn          *zk.Conn
	dialer        *dialer
	events        <-chan zk.Event // closed when the client's own goroutines have ended
	opened        time.Time
	authenticated atomic.Bool // the client repeats the credentials by itself after that

	mu      sync.Mutex // orders new work against close
	closed  chan struct{}
	workers sync.WaitGroup
}

func openSession(config Config) (_ *session, err error) {
	s := &session{config: config, dialer: new(dialer), opened: time.Now(), closed: make(chan struct{})}
	s.conn, s.events, err = zk.Connect(config.Servers, config.SessionTimeout,
		zk.WithHostProvider(s.dialer), zk.WithDialer(s.dialer.dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, fmt.Errorf("zklock: %w", err)
	}
	return s, nil
}

func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return
	}
	close(s.closed)
	s.conn.Close()
	s.dialer.close()
	for range s.events { //nolint:revive // draining is the point
	}
	s.workers.Wait()
}

func (s *session) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// reachable spares callers the timeout while the server is known to be away. A new session gets one
// timeout in which to connect.
func (s *session) reachable() error {
	if s.conn.State() != zk.StateHasSession && time.Since(s.opened) > timeout {
		return errNoSession
	}
	return nil
}

// background runs work on a goroutine that close waits for, or not at all after close.
func (s *session) background(work func()) (done <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return s.closed
	}
	finished := make(chan struct{})
	s.workers.Go(func() {
		defer close(finished)
		work()
	})
	return finished
}

// call gives a request the deadline that the ZooKeeper client lacks. The request itself runs on.
func call[T any](ctx context.Context, s *session, request func() (T, error)) (T, error) {
	var zero, result T
	err := zk.ErrClosing
	done := s.background(func() { result, err = request() })
	select {
	case <-done:
		if err != nil {
			return zero, fmt.Errorf("zklock: %w", err)
		}
		return result, nil
	case <-time.After(timeout):
		return zero, errTimeout
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// create makes an ephemeral sequential node for each prefix, all or none.
func (s *session) create(prefixes []string) error {
	acl, err := s.authenticate()
	if err != nil {
		return err
	}
	requests := make([]any, len(prefixes))
	for i, prefix := range prefixes {
		requests[i] = &zk.CreateRequest{Path: path.Join(s.config.Root, prefix), Acl: acl, Flags: zk.FlagEphemeralSequential}
	}
	if _, err = s.conn.Multi(requests...); errors.Is(err, zk.ErrNoNode) {
		if err = s.createContainer(s.config.Root, acl); err == nil {
			_, err = s.conn.Multi(requests...)
		}
	}
	return err
}

// createContainer makes a node that the server removes when it finds it empty, which also restarts
// the 32-bit sequence of its children.
func (s *session) createContainer(name string, acl []zk.ACL) error {
	_, err := s.conn.CreateContainer(name, nil, zk.FlagContainer, acl)
	if errors.Is(err, zk.ErrNoNode) {
		if err = s.createContainer(path.Dir(name), acl); err == nil {
			return s.createContainer(name, acl)
		}
	}
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}

// authenticate presents the credentials, if any, and returns the access list for new nodes.
func (s *session) authenticate() ([]zk.ACL, error) {
	if s.config.Username == "" {
		return zk.WorldACL(zk.PermAll), nil
	}
	if !s.authenticated.Load() {
		if err := s.conn.AddAuth("digest", []byte(s.config.Username+":"+s.config.Password)); err != nil {
			return nil, err
		}
		s.authenticated.Store(true)
	}
	return zk.DigestACL(zk.PermAll, s.config.Username, s.config.Password), nil
}

func (s *session) list() ([]node, error) {
	children, _, err := s.conn.Children(s.config.Root)
	return parseNodes(children), err
}

func (s *session) remove(nodes []node) error {
	if len(nodes) == 0 {
		return nil
	}
	requests := make([]any, len(nodes))
	for i, n := range nodes {
		requests[i] = &zk.DeleteRequest{Path: path.Join(s.config.Root, n.name), Version: -1}
	}
	_, err := s.conn.Multi(requests...)
	return err
}

// watch signals moved once the node is gone, or cannot be watched.
func (s *session) watch(ctx context.Context, name string, moved chan<- struct{}) {
	s.background(func() {
		// ExistsW would leave a watch behind for good on a node that is gone already.
		if _, _, event, err := s.conn.GetW(path.Join(s.config.Root, name)); err == nil {
			select {
			case <-event:
			case <-ctx.Done():
			}
		}
		select {
		case moved <- struct{}{}:
		default:
		}
	})
}
