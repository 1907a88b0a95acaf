package repository

import (
	"context"
	"strconv"
	"time"

	"github.com/personsvc/personsvc/model"
)

// lockPatience is how long a shared transaction may wait for a lock that it could not skip, such as one in a
// unique index. MySQL's own shortest limit is a second.
const lockPatience = 100 * time.Millisecond

// queryThread gives, in the shape of a person, the connection's id and its server's name.
const (
	serverName  = "CONCAT_WS(':', @@server_id, @@hostname, @@port)"
	queryThread = "SELECT CONNECTION_ID(), " + serverName + ", NULL, NULL"
)

// sendChanges interrupts a shared transaction that waits.
func (t *transaction) sendChanges(ctx context.Context) error {
	if t.thread == nil || len(*t.thread) == 0 {
		return t.session.send(ctx)
	}
	sending, sent := context.WithCancel(ctx)
	defer sent()
	killed := make(chan bool, 1)
	timer := time.AfterFunc(lockPatience, func() { killed <- t.kill(sending, (*t.thread)[0]) })
	err := t.session.send(ctx)
	if sent(); !timer.Stop() && <-killed {
		t.session.spoiled = true // the server may yet apply it to another statement
		return t.apart(ErrLocked)
	}
	if isLockFailure(err) {
		return t.apart(ErrLocked)
	}
	return err
}

// kill reports whether it may have ended the thread's statement. On another server the id is somebody else's.
func (t *transaction) kill(ctx context.Context, thread model.Person) bool {
	conn, err := t.writeDB.Conn(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	var server string
	if conn.QueryRowContext(ctx, "SELECT "+serverName).Scan(&server) != nil || server != *thread.Name {
		return false
	}
	_, _ = conn.ExecContext(ctx, "KILL QUERY "+strconv.FormatInt(thread.ID, 10))
	return true
}
