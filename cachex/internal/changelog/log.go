// Package changelog follows a log of changed keys that lives in the database, and decides from it what is
// current. docs/promises.md gives the protocol and its reasons.
package changelog

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/batch"
	"github.com/personsvc/personsvc/cachex/internal/clock"
	"github.com/personsvc/personsvc/cachex/internal/redisx"
)

const (
	// Connections is how many a Log needs: one each to poll, sequence and do chores, and one on loan.
	Connections = 4
	// MaxWindow is the longest window, and so the longest that a write waits for anybody.
	MaxWindow = time.Minute

	maxPollInterval = 100 * time.Millisecond
)

// Config has been validated by the caller.
type Config struct {
	DB        *sql.DB
	Dialect   *Dialect
	Redis     *redisx.Client // optional
	KeyPrefix string
	Window    time.Duration
	Grace     time.Duration // how long Redis may stand witness
	Logger    *slog.Logger
}

// A Log is one instance's view of the change log.
type Log struct {
	Config
	id        int64
	logID     atomic.Int64
	pageQuery string
	bus       *bus // nil without Redis

	polls         *batch.Rounds[*page]
	sequences     *batch.Rounds[sequenced]
	announcements *batch.Rounds[announcement]
	replies       *batch.Rounds[struct{}]
	testimonies   *batch.Rounds[struct{}]

	reports reports
	asked   clock.Mark[int64] // the furthest position that a peer has asked us to reach

	freshUntil     clock.Mark[time.Duration]
	polledAt       clock.Mark[time.Duration] // when the last good poll began
	sequencedAt    clock.Mark[time.Duration]
	witnessedAt    clock.Mark[time.Duration]
	unsettledUntil clock.Mark[time.Duration] // until then, the list of instances may have gaps
	pollFailure    atomic.Pointer[error]
	backlogged     atomic.Bool
	owesReset      atomic.Bool
	closed         atomic.Bool

	highest             clock.Mark[int64] // the furthest position applied in any history that was lost
	size                atomic.Int64
	pollCount, barriers atomic.Uint64
	barrierTime         atomic.Int64
	stop                context.CancelFunc
	goroutines          sync.WaitGroup

	mu     sync.Mutex // held while notes are applied
	at     Stamp
	peers  []registration
	topics []*Topic
}

// Open registers this instance, polls once, and goes on polling until Close.
func Open(ctx context.Context, config Config) (*Log, error) {
	l := &Log{
		Config:        config,
		id:            rand.Int64(),
		pageQuery:     pageQuery(config.Dialect),
		polls:         batch.NewRounds[*page](),
		sequences:     batch.NewRounds[sequenced](),
		announcements: batch.NewRounds[announcement](),
		replies:       batch.NewRounds[struct{}](),
		testimonies:   batch.NewRounds[struct{}](),
	}
	s := l.newSession()
	defer s.close()
	var logID int64
	err := s.do(ctx, func(ctx context.Context) (err error) {
		logID, err = selectOne[int64](ctx, s, "SELECT log_id FROM cachex_head")
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the change log (have its tables been created?): %w", err)
	}
	l.logID.Store(logID)
	var announced int64
	if l.Redis != nil {
		l.bus = newBus(l.Redis, l.busName, l.id)
		announced = l.bus.announced(ctx)
	}
	l.chore(ctx, s, "register", l.register)

	l.start(context.WithoutCancel(ctx))
	first, err := l.polls.Do(ctx)
	if err != nil {
		l.Close()
		return nil, fmt.Errorf("reading the change log: %w", err)
	}
	if announced > first.head { // the database was restored while no instance was watching
		l.bus.retract(ctx)
		l.mu.Lock()
		l.restart(first.head, true)
		l.mu.Unlock()
	}
	if l.bus != nil {
		l.heartbeat(ctx)
		l.bus.awaitSubscription()
	}
	return l, nil
}

func (l *Log) start(ctx context.Context) {
	ctx, l.stop = context.WithCancel(ctx)
	withSession := func(run func(*session)) {
		l.goroutines.Go(func() {
			s := l.newSession()
			defer s.close()
			run(s)
		})
	}
	withSession(func(s *session) { l.polls.Run(ctx, l.watched(on(s, l.poll))) })
	withSession(func(s *session) { l.sequences.Run(ctx, on(s, l.sequence)) })
	withSession(func(s *session) { l.doChores(ctx, s) })
	l.goroutines.Go(func() { l.announcements.Run(ctx, l.announce) })
	l.goroutines.Go(func() { l.testimonies.Run(ctx, l.askWitness) })
	l.goroutines.Go(func() { l.keepFresh(ctx) })
	if l.bus != nil {
		l.goroutines.Go(func() { l.bus.listen(ctx, l.hear) })
		l.goroutines.Go(func() { l.replies.Run(ctx, l.reply) })
	}
}

// busName keeps apart the logs that share a Redis. Its braces put the bus's keys in one cluster slot.
func (l *Log) busName() string { return fmt.Sprintf("%s{cachex-%d}", l.KeyPrefix, l.logID.Load()) }

func (l *Log) newSession() *session { return &session{db: l.DB, dialect: l.Dialect} }

// position returns how far this instance has applied the log.
func (l *Log) position() Stamp {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.at
}

// lastPeers returns the other instances, as the last poll saw them.
func (l *Log) lastPeers() []registration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.peers
}

// Close stops serving, and then deregisters, so that no writer waits for this instance.
func (l *Log) Close() {
	if l.closed.Swap(true) {
		return
	}
	l.stop()
	l.goroutines.Wait()

	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// A registration that stays behind only slows writes until it expires.
	if _, err := l.DB.ExecContext(ctx, "DELETE FROM cachex_instances WHERE id = ?", l.id); err != nil {
		l.Logger.Warn("could not deregister", "error", err)
	}
	if l.bus != nil {
		l.bus.sayGoodbye(ctx)
		l.Redis.Close()
	}
}
