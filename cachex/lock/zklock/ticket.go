package zklock

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// A purpose is why a node stands in a name's queue.
type purpose string

const (
	claiming purpose = "claim"
	waiting  purpose = "wait" // never holds the name, and so blocks nobody
)

// A node is one place in one name's queue. It is called key_purpose_ticket_sequence.
type node struct {
	name, key, ticket string
	purpose           purpose
	sequence          int
}

// keyOf hashes a lock's name, which may be any bytes, into something that a path can hold.
func keyOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}

// parseNodes returns the lock nodes among the root's children, earliest first.
func parseNodes(children []string) []node {
	var nodes []node
	for _, child := range children {
		if parts := strings.Split(child, "_"); len(parts) == 4 {
			sequence, _ := strconv.Atoi(parts[3])
			nodes = append(nodes, node{name: child, key: parts[0], purpose: purpose(parts[1]), ticket: parts[2], sequence: sequence})
		}
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.sequence, b.sequence) })
	return nodes
}

// A ticket is the nodes of one TryLock or Wait. They carry its random id, so that it can find them
// even if the reply to their creation was lost.
type ticket struct {
	session  *session
	id       string
	nodes    []node         // as last read
	creation sync.WaitGroup // which may outlast the caller's patience
}

// enqueue puts a node at the end of each name's queue.
func (s *session) enqueue(ctx context.Context, why purpose, names []string) (*ticket, error) {
	if err := cmp.Or(ctx.Err(), s.reachable()); err != nil {
		return nil, err
	}
	t := &ticket{session: s, id: rand.Text()}
	prefixes := make([]string, len(names))
	for i, name := range names {
		prefixes[i] = keyOf(name) + "_" + string(why) + "_" + t.id + "_"
	}
	t.creation.Add(1)
	_, err := call(ctx, s, func() (struct{}, error) {
		defer t.creation.Done()
		return struct{}{}, s.create(prefixes)
	})
	if err != nil {
		t.discard()
		return nil, err
	}
	return t, nil
}

// blocked returns the keys in which the ticket stands behind a claim, each with the node just before its own.
func (t *ticket) blocked(ctx context.Context) (map[string]string, error) {
	nodes, err := call(ctx, t.session, t.session.list)
	if err != nil {
		return nil, err
	}
	blocked, claimed, last := map[string]string{}, map[string]bool{}, map[string]string{}
	t.nodes = nil
	for _, n := range nodes {
		if n.ticket == t.id {
			t.nodes = append(t.nodes, n)
			if claimed[n.key] {
				blocked[n.key] = last[n.key]
			}
		}
		last[n.key] = n.name
		claimed[n.key] = claimed[n.key] || n.purpose == claiming
	}
	if len(t.nodes) == 0 {
		return nil, errors.New("zklock: the session expired")
	}
	return blocked, nil
}

// withdraw leaves the queues of the chosen keys.
func (t *ticket) withdraw(ctx context.Context, chosen func(key string) bool) error {
	nodes := slices.DeleteFunc(slices.Clone(t.nodes), func(n node) bool { return !chosen(n.key) })
	_, err := call(ctx, t.session, func() (struct{}, error) { return struct{}{}, t.session.remove(nodes) })
	return err
}

// release leaves every queue, and waits briefly until that is done.
func (t *ticket) release() {
	select {
	case <-t.discard():
	case <-time.After(timeout):
	}
}

// discard leaves every queue in the background. It keeps trying, because a session can outlive a
// broken connection, and a node left in it would block its name for good.
func (t *ticket) discard() (done <-chan struct{}) {
	return t.session.background(func() {
		t.creation.Wait()
		for t.removeAll() != nil {
			select {
			case <-t.session.closed:
				return
			case <-time.After(recheckEvery):
			}
		}
	})
}

func (t *ticket) removeAll() error {
	nodes, err := t.session.list()
	if errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNoAuth) {
		return nil // the root is gone, or was never open to us
	}
	if err != nil {
		return err
	}
	return t.session.remove(slices.DeleteFunc(nodes, func(n node) bool { return n.ticket != t.id }))
}
