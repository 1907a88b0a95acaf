package changelog

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/personsvc/personsvc/cachex/internal/clock"
	"github.com/personsvc/personsvc/cachex/internal/redisx"
)

// The verbs of a message, which reads "verb instance position". Each tells the sender's position.
const (
	ask    = "ask" // the hearer is to catch up and report
	report = "at"
)

// goodbye is the position that an instance reports when it has stopped serving.
const goodbye = math.MaxInt64

// silence is how long a subscription may bring nothing, not even the answer to a ping, before it is renewed.
const silence = time.Second

// A bus is what instances share in Redis: a channel for messages, the newest position that any of them has
// announced, and the mark of those who rely on that position as a witness.
type bus struct {
	redis      *redisx.Client
	self       int64
	name       func() string // of the channel, and the stem of the keys
	subscribed chan struct{}
}

func newBus(client *redisx.Client, name func() string, self int64) *bus {
	return &bus{redis: client, self: self, name: name, subscribed: make(chan struct{})}
}

func (b *bus) headKey() string { return b.name() + ":head" }
func (b *bus) markKey() string { return b.name() + ":witnessed" }

// announceScript raises the announced position, publishes a message, and returns the life left in the mark.
const announceScript = `
if (tonumber(redis.pcall('GET', KEYS[1])) or 0) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], ARGV[1]) end
redis.call('PUBLISH', ARGV[2], ARGV[3])
return redis.call('PTTL', KEYS[2])`

// witnessScript succeeds, and leaves a mark, if the announced position is not ahead of the caller's. Being
// atomic, it either sees a writer's announcement or is seen by it.
const witnessScript = `
local head = tonumber(redis.pcall('GET', KEYS[1]))
if not head or head > tonumber(ARGV[1]) then return 0 end
if redis.call('PTTL', KEYS[2]) < tonumber(ARGV[2]) then redis.call('SET', KEYS[2], 1, 'PX', ARGV[2]) end
return 1`

// announce returns how long the witness's word may still be good for somebody.
func (b *bus) announce(ctx context.Context, verb string, position int64) (time.Duration, error) {
	left, err := b.eval(ctx, announceScript, position, b.name(), b.message(verb, position))
	if mark := time.Duration(left+1) * time.Millisecond; left >= 0 && mark <= MaxWindow+time.Second {
		return mark, err
	}
	return 0, err
}

func (b *bus) vouches(ctx context.Context, position int64, term time.Duration) bool {
	vouched, _ := b.eval(ctx, witnessScript, position, term.Milliseconds()+1)
	return vouched == 1
}

func (b *bus) eval(ctx context.Context, script string, args ...any) (int64, error) {
	var reply *redis.Cmd
	if err := b.send(ctx, func(pipe redis.Pipeliner) {
		reply = pipe.Eval(ctx, script, []string{b.headKey(), b.markKey()}, args...)
	}); err != nil {
		return 0, err
	}
	return reply.Int64()
}

func (b *bus) send(ctx context.Context, queue func(redis.Pipeliner)) error {
	return b.redis.Pipeline(ctx, []string{b.headKey()}, func(pipe redis.Pipeliner, _, _ int) { queue(pipe) })
}

// publish goes through a script, which a cluster routes by its keys, so that the right breaker guards it.
func (b *bus) publish(ctx context.Context, position int64) error {
	_, err := b.eval(ctx, "return redis.call('PUBLISH', ARGV[1], ARGV[2])", b.name(), b.message(report, position))
	return err
}

func (b *bus) message(verb string, position int64) string {
	return fmt.Sprint(verb, " ", b.self, " ", position)
}

// announced returns the announced position, or zero.
func (b *bus) announced(ctx context.Context) int64 {
	values, _ := b.redis.Get(ctx, []string{b.headKey()})
	position, _ := strconv.ParseInt(values[0], 10, 64)
	return position
}

// retract removes an announced position that is not in the log.
func (b *bus) retract(ctx context.Context) {
	_ = b.send(ctx, func(pipe redis.Pipeliner) { pipe.Del(ctx, b.headKey()) })
}

// sayGoodbye frees the writers who listed this instance before it deregistered.
func (b *bus) sayGoodbye(ctx context.Context) { _ = b.publish(ctx, goodbye) }

type listener func(verb string, peer, position int64)

// listen passes on the peers' messages until ctx ends.
func (b *bus) listen(ctx context.Context, hear listener) {
	subscribed := sync.OnceFunc(func() { close(b.subscribed) })
	for {
		b.subscribe(ctx, subscribed, hear)
		subscribed() // a failed attempt also ends the wait for it
		if clock.Sleep(ctx, maxPollInterval) != nil {
			return
		}
	}
}

// subscribe returns when the subscription fails, falls silent, or is to a log that has been replaced.
func (b *bus) subscribe(ctx context.Context, subscribed func(), hear listener) {
	dialing, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	channel := b.name()
	subscription := b.redis.Direct().Subscribe(dialing, channel)
	defer subscription.Close()
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()

	for pinged := false; channel == b.name(); {
		received, err := subscription.ReceiveTimeout(ctx, silence)
		if err != nil {
			if pinged || subscription.Ping(ctx) != nil {
				return
			}
			pinged = true
			continue
		}
		pinged = false
		subscribed()
		if message, ok := received.(*redis.Message); ok {
			b.receive(message.Payload, hear)
		}
	}
}

func (b *bus) receive(message string, hear listener) {
	var (
		verb           string
		peer, position int64
	)
	if _, err := fmt.Sscan(message, &verb, &peer, &position); err == nil && peer != b.self {
		hear(verb, peer, position)
	}
}

// awaitSubscription spares the first writes a window's wait for reports that they would not hear.
func (b *bus) awaitSubscription() {
	select {
	case <-b.subscribed:
	case <-time.After(redisx.Timeout):
	}
}
