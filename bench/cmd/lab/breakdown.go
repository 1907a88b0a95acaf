package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/personsvc/personsvc/bench/internal/harness"
)

const (
	crowd     = 300
	crowdKeys = 20
	queryTime = 50 * time.Millisecond
)

// breakdown sends a crowd to three instances at the moment when its keys are not cached.
func (l *lab) breakdown(ctx context.Context) error {
	table := harness.Table{{"defence", "one key: queries", "slowest read",
		fmt.Sprint(crowdKeys, " keys: queries"), "rows", "slowest read"}}
	chart := newBarChart("One key: queries", fmt.Sprint(crowdKeys, " keys: rows read"), fmt.Sprint(crowdKeys, " keys: slowest read, ms"))
	for _, who := range []harness.Contender{
		naive("no lock", "aside"),
		naive("one global lock", "global-lock"),
		naive("double-checked local lock", "local-lock"),
		ours("personsvc: distributed lock"),
	} {
		harness.Progress("breakdown: %s", who.Name)
		one, many, err := l.twoRushes(ctx, who)
		if err != nil {
			return fmt.Errorf("%s: %w", who.Name, err)
		}
		table.Add(who.Name, harness.Number(one.Queries), harness.Millis(one.slowest),
			harness.Number(many.Queries), harness.Number(many.Rows), harness.Millis(many.slowest))
		chart.add(who, float64(one.Queries), float64(many.Rows), many.slowest.Seconds()*1000)
	}
	fmt.Printf("### Breakdown: %d readers at once on three instances, queries that take %v\n\n%s\n", crowd, queryTime, table)
	return chart.save(l.chartFile("breakdown"))
}

type rushResult struct {
	harness.Counts
	slowest time.Duration
}

func (l *lab) twoRushes(ctx context.Context, who harness.Contender) (one, many rushResult, err error) {
	if !who.Ours() {
		who = who.With(fmt.Sprint("--pool=", crowd)) // or the pool would be the defence
	}
	s, err := l.setUp(ctx, who, 1000, queryTime, queryTime, queryTime)
	if err != nil {
		return one, many, err
	}
	defer s.close(ctx)

	readers := make([]harness.Client, crowd)
	for i := range readers {
		readers[i] = s.fleet[i%len(s.fleet)].Client()
		defer readers[i].Close()
		if err := readers[i].Connect(ctx); err != nil {
			return one, many, err
		}
	}
	if _, err := s.rush(ctx, readers, 900, 1); err != nil { // opens the connections to MySQL
		return one, many, err
	}
	if one, err = s.rush(ctx, readers, 1, 1); err != nil {
		return one, many, err
	}
	many, err = s.rush(ctx, readers, 100, crowdKeys)
	return one, many, err
}

// rush releases every reader at once, spread over some ids that nobody has read yet.
func (s *stage) rush(ctx context.Context, readers []harness.Client, first, keys int) (res rushResult, err error) {
	waits := make([]time.Duration, len(readers))
	res.Counts, err = s.db.Count(ctx, func() error {
		var reading errgroup.Group
		gate := make(chan struct{})
		for i, reader := range readers {
			reading.Go(func() error {
				<-gate
				began := time.Now()
				_, err := reader.Get(ctx, int64(first+i%keys))
				waits[i] = time.Since(began)
				return err
			})
		}
		close(gate)
		return reading.Wait()
	})
	res.slowest = slices.Max(waits)
	return res, err
}
