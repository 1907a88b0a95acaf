package harness

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/personsvc/personsvc/bench/internal/peer"
)

const (
	sampleEvery  = 20 * time.Millisecond
	finalSamples = 200 // ids
)

// A Checker compares answers with the table, since wrk sees only their status. It collects
// them first and compares later, so that its own queries stay out of MySQL's counts.
type Checker struct {
	Failed int // requests that got neither a person nor a 404

	load    Load
	clients []Client
	turn    int
	answers []answer
}

type answer struct {
	id     int64
	person peer.Person // zero for "no such person"
}

// NewChecker returns a checker that asks the fleet for the ids of the load. Close it when done.
func NewChecker(fleet Fleet, load Load) *Checker {
	c := &Checker{load: load}
	for _, in := range fleet {
		c.clients = append(c.clients, in.Client())
	}
	return c
}

// Close closes the checker's connections.
func (c *Checker) Close() {
	for _, client := range c.clients {
		client.Close()
	}
}

// Watch collects answers until the returned function is called. Under a load that writes it
// collects none, as they could rightly differ from the table later on.
func (c *Checker) Watch(ctx context.Context) (stop func()) {
	return background(ctx, func(watching context.Context) {
		for c.load.Writes == 0 && Sleep(watching, sampleEvery) == nil {
			c.sample(ctx)
		}
	})
}

// Wrong collects some more answers, and returns how many of all differ from the table.
func (c *Checker) Wrong(ctx context.Context, db *Database) (int, error) {
	for range finalSamples / c.load.IDsPerRead() {
		c.sample(ctx)
	}
	ids := make([]int64, len(c.answers))
	for i, answer := range c.answers {
		ids[i] = answer.id
	}
	if len(ids) == 0 {
		return 0, errors.New("no answer to check: every request failed")
	}
	table, err := db.Read(ctx, ids)
	wrong := 0
	for _, answer := range c.answers {
		if !reflect.DeepEqual(answer.person, table[answer.id]) {
			wrong++
		}
	}
	return wrong, err
}

func (c *Checker) sample(ctx context.Context) {
	c.turn++
	client := c.clients[c.turn%len(c.clients)]
	ids := make([]int64, c.load.IDsPerRead())
	for i := range ids {
		ids[i] = c.load.randomID()
	}

	people := map[int64]peer.Person{}
	var err error
	if len(ids) == 1 {
		people[ids[0]], err = client.Get(ctx, ids[0])
	} else {
		var list []peer.Person
		list, err = client.GetMany(ctx, ids)
		for _, p := range list {
			people[p.ID] = p
		}
	}
	if err != nil && !errors.Is(err, peer.ErrNotFound) {
		c.Failed++
		return
	}
	for _, id := range ids {
		c.answers = append(c.answers, answer{id, people[id]})
	}
}

// Read returns the rows with these ids, straight from the table.
func (d *Database) Read(ctx context.Context, ids []int64) (map[int64]peer.Person, error) {
	rows, err := d.DB.QueryContext(ctx, "SELECT id, name, age, gender FROM person WHERE id IN ("+joinIDs(ids)+")")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	people := make(map[int64]peer.Person, len(ids))
	for rows.Next() {
		var p peer.Person
		if err := rows.Scan(&p.ID, &p.Name, &p.Age, &p.Gender); err != nil {
			return nil, err
		}
		people[p.ID] = p
	}
	return people, rows.Err()
}
