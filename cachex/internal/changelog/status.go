package changelog

import (
	"strconv"
	"time"

	"github.com/personsvc/personsvc/cachex/internal/clock"
)

// Status is how an instance stands with the log.
type Status struct {
	// Instance identifies this instance among its peers, until it stops.
	Instance string `json:"instance"`
	// Position is how far this instance has applied the log.
	Position int64 `json:"position"`
	// Fresh says that reads are being served without waiting for a poll.
	Fresh bool `json:"fresh"`
	// Witnessed says that it is fresh on the word of Redis, and not of the database.
	Witnessed bool `json:"witnessed"`
	// Isolated says that it is not fresh, while some peer does reach the database.
	Isolated bool `json:"isolated"`
	// Lag is the time since the last good poll began.
	Lag time.Duration `json:"lag"`
	// Size is about how many notes the log holds.
	Size int64 `json:"size"`
	// DatabaseUp says that the last poll succeeded, and was not long ago.
	DatabaseUp bool `json:"database_up"`
	// Redis tells, for each node in use, whether it is answering. It is nil without Redis.
	Redis map[string]bool `json:"redis,omitzero"`
	// Peers are the other registered instances.
	Peers []Peer `json:"peers"`
	// Polls counts the pages read from the log.
	Polls uint64 `json:"polls"`
	// Barriers counts the invalidations, which took BarrierTime in all.
	Barriers    uint64        `json:"barriers"`
	BarrierTime time.Duration `json:"barrier_time"`
}

// A Peer is another instance on the same log.
type Peer struct {
	ID string `json:"id"`
	// Position is the last that it reported through Redis, or zero.
	Position int64 `json:"position"`
	// Window is the longest that a write waits for it.
	Window time.Duration `json:"window"`
}

// Status does no I/O.
func (l *Log) Status() Status {
	position, peers := l.position().Position, l.lastPeers()
	now, polledAt := clock.Now(), l.polledAt.Load()
	status := Status{
		Instance:    instanceName(l.id),
		Position:    position,
		Fresh:       now < l.freshUntil.Load(),
		Lag:         now - polledAt,
		Size:        l.size.Load(),
		DatabaseUp:  l.pollFailure.Load() == nil && now-polledAt < l.Window,
		Peers:       make([]Peer, len(peers)),
		Polls:       l.pollCount.Load(),
		Barriers:    l.barriers.Load(),
		BarrierTime: time.Duration(l.barrierTime.Load()),
	}
	status.Witnessed = status.Fresh && l.witnessedAt.Load() > polledAt
	// Peers speak only just after a good poll, so one that spoke well after our last still has the database.
	heardAt := l.reports.latest()
	status.Isolated = !status.Fresh && heardAt > polledAt+l.Window+choreInterval && now-heardAt < 3*choreInterval
	if l.Redis != nil {
		status.Redis = l.Redis.Nodes()
	}
	for i, peer := range peers {
		last, _ := l.reports.of(peer.id)
		status.Peers[i] = Peer{ID: instanceName(peer.id), Window: peer.window}
		if last.position != goodbye {
			status.Peers[i].Position = last.position
		}
	}
	return status
}

func instanceName(id int64) string { return strconv.FormatInt(id, 36) }
