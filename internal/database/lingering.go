package database

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"maps"
	"net"
	"time"
)

// A boundedConnector keeps a pool within its size as the server counts it. A connection that the driver has given
// up on lives on there for as long as its commit hangs, and the pool would open another in its place.
type boundedConnector struct {
	driver.Connector
	size int

	turn   chan struct{}   // so that only one connection at a time is over the size
	opened map[string]bool // the threads that may still be at the server
}

const connectLimit = 5 * time.Second

// listThreads shows at least the account's own threads, and what each is doing.
const listThreads = "SELECT CONCAT(id, ' ', host), IF(id = CONNECTION_ID(), 'self', command) FROM information_schema.processlist"

func (c *boundedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectLimit) // database/sql gives none when it connects ahead of need
	defer cancel()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.admit(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, &net.OpError{Op: "dial", Net: "mysql", Err: err}
	}
	return conn, nil
}

func (c *boundedConnector) admit(ctx context.Context, conn driver.Conn) error {
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, listThreads, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	var self string
	alive, working := map[string]bool{}, 0
	for row := make([]driver.Value, 2); ; {
		if err := rows.Next(row); err == io.EOF { //nolint:errorlint // the driver's contract is this very error
			break
		} else if err != nil {
			return err
		}
		switch name, command := fmt.Sprintf("%s", row[0]), fmt.Sprintf("%s", row[1]); {
		case command == "self":
			self = name
		case c.opened[name]:
			if alive[name] = true; command != "Sleep" && command != "Quit" {
				working++
			}
		}
	}
	maps.DeleteFunc(c.opened, func(name string, _ bool) bool { return !alive[name] })
	if working >= c.size {
		return fmt.Errorf("the server is still at work on all %d connections that this pool has opened", c.size)
	}
	c.opened[self] = true
	return nil
}
