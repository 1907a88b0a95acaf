package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/personsvc/personsvc/bench/internal/harness"
	"github.com/personsvc/personsvc/bench/internal/peer"
)

const (
	floodReads = 5000
	floodRows  = 50_000
)

// penetration asks for people who don't exist. One client asks, so that no batch hides a query.
func (l *lab) penetration(ctx context.Context) error {
	table := harness.Table{{"defence", "one id: queries", "ever-new ids: queries", "keys added to Redis"}}
	chart := newBarChart("One id: queries", "Ever-new ids: queries", "Keys added to Redis")
	for _, who := range []harness.Contender{
		naive("nothing", "aside"),
		naive("null markers", "null-markers"),
		ours("personsvc: Bloom filter, full", fmt.Sprint("--filter-capacity=", floodRows)),
		ours("personsvc: default filter"),
	} {
		harness.Progress("penetration: %s", who.Name)
		same, fresh, keys, err := l.twoFloods(ctx, who)
		if err != nil {
			return fmt.Errorf("%s: %w", who.Name, err)
		}
		table.Add(who.Name, harness.Number(same), harness.Number(fresh), harness.Number(keys))
		chart.add(who, float64(same), float64(fresh), float64(keys))
	}
	fmt.Printf("### Penetration: %s reads of absent ids, beside %s people\n\n%s\n",
		harness.Number(floodReads), harness.Number(floodRows), table)
	return chart.save(l.chartFile("penetration"))
}

// twoFloods returns the queries for one repeated id and for ever-new ids, and the keys that both left.
func (l *lab) twoFloods(ctx context.Context, who harness.Contender) (same, fresh, keys int, err error) {
	s, err := l.setUp(ctx, who, floodRows, 0)
	if err != nil {
		return 0, 0, 0, err
	}
	defer s.close(ctx)

	same, sameErr := s.flood(ctx, 0)
	fresh, freshErr := s.flood(ctx, 1)
	added, keysErr := l.rig.Redis.Client.Keys(ctx, s.prefix+"Person:*").Result()
	return same, fresh, len(added), errors.Join(sameErr, freshErr, keysErr)
}

// flood reads absent ids that are step apart, and returns how many queries that cost.
func (s *stage) flood(ctx context.Context, step int64) (int, error) {
	client := s.fleet[0].Client()
	defer client.Close()
	counts, err := s.db.Count(ctx, func() error {
		for i := range int64(floodReads) {
			id := floodRows + 1 + step*(i+1)
			if _, err := client.Get(ctx, id); !errors.Is(err, peer.ErrNotFound) {
				return errors.Join(fmt.Errorf("person %d was not a 404", id), err)
			}
		}
		return nil
	})
	return counts.Queries, err
}
