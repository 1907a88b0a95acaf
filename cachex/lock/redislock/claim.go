package redislock

import (
	"context"
	"errors"
	"slices"
	"time"

	synced "github.com/go-redsync/redsync/v4/redis"
	"github.com/redis/go-redis/v9"

	"github.com/personsvc/personsvc/cachex/internal/redisx"
)

// A claim is a batch of names on one node. To redsync it is a connection on which one name is locked,
// extended and released; it does each of these to every name of the batch, in one round trip.
type claim struct {
	node    *redisx.Client
	names   []string
	replies []*redis.BoolCmd // nil where the name's node was skipped
}

type claims []*claim

func newClaims(nodes []*redisx.Client, names []string) claims {
	all := make(claims, len(nodes))
	for i, node := range nodes {
		all[i] = &claim{node: node, names: names, replies: make([]*redis.BoolCmd, len(names))}
	}
	return all
}

func (all claims) pools() []synced.Pool {
	pools := make([]synced.Pool, len(all))
	for i, c := range all {
		pools[i] = c
	}
	return pools
}

// busy marks the names that missed their majority because somebody else holds them.
func (all claims) busy(quorum int) []bool {
	busy := make([]bool, len(all[0].names))
	for i := range busy {
		var granted, refused int
		for _, c := range all {
			switch reply := c.replies[i]; {
			case !answered(reply):
			case reply.Val():
				granted++
			default:
				refused++
			}
		}
		busy[i] = granted < quorum && refused > 0
	}
	return busy
}

func answered(reply *redis.BoolCmd) bool { return reply != nil && reply.Err() == nil }

// Get implements redsync's Pool.
func (c *claim) Get(ctx context.Context) (synced.Conn, error) { return connection{c, ctx}, nil }

type connection struct {
	*claim
	ctx context.Context
}

// Locking, extending and unlocking need none of these.
func (connection) Get(string) (string, error)         { return "", errors.ErrUnsupported }
func (connection) Set(_, _ string) (bool, error)      { return false, errors.ErrUnsupported }
func (connection) PTTL(string) (time.Duration, error) { return 0, errors.ErrUnsupported }
func (connection) ScriptLoad(*synced.Script) error    { return errors.ErrUnsupported }
func (connection) Close() error                       { return nil }

// SetNX succeeds if the node answered. Which names it granted is in the replies.
func (c connection) SetNX(_, owner string, lifetime time.Duration) (bool, error) {
	err := c.node.Pipeline(c.ctx, c.names, func(pipe redis.Pipeliner, from, to int) {
		for i := from; i < to; i++ {
			c.replies[i] = pipe.SetNX(c.ctx, c.names[i], owner, lifetime)
		}
	})
	if err != nil && !slices.ContainsFunc(c.replies, answered) {
		return false, err
	}
	return true, nil
}

// Eval runs one of redsync's scripts, each of which checks the owner, on every name that may be ours.
func (c connection) Eval(script *synced.Script, nameAndArgs ...any) (any, error) {
	ours := make([]string, 0, len(c.names))
	for i, reply := range c.replies {
		if reply != nil && (reply.Val() || reply.Err() != nil) {
			ours = append(ours, c.names[i])
		}
	}
	source := "local function one(KEYS) " + script.Src + " end for _, name in ipairs(KEYS) do one({name}) end return 1"
	return int64(1), c.node.Pipeline(c.ctx, ours, func(pipe redis.Pipeliner, from, to int) {
		pipe.Eval(c.ctx, source, ours[from:to], nameAndArgs[1:]...)
	})
}
