package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/personsvc/personsvc/bench/internal/harness"
	variants "github.com/personsvc/personsvc/bench/internal/naive"
)

const (
	editedPeople = 100
	readerDelay  = 5 * time.Millisecond // of MySQL's answers to the reading instance
	longestPause = 2 * readerDelay      // between the two writes to a person
	settleTime   = 2 * variants.SecondDelete
)

// staleCounts are summed over the people.
type staleCounts struct {
	reads, staleReads atomic.Int64 // that began after a write was acknowledged
	leftStale         atomic.Int64 // people, after settleTime
}

// stale writes on one instance while another, farther from the database, keeps reading.
func (l *lab) stale(ctx context.Context) error {
	table := harness.Table{{"order", "reads after a write", "stale", "share", "people left stale"}}
	chart := newBarChart("Stale reads after a write, %", fmt.Sprint("People left stale, of ", editedPeople))
	for _, who := range []harness.Contender{
		naive("delete, then update", "delete-first"),
		naive("update, then delete", "aside"),
		naive("delayed double delete", "double-delete"),
		ours("personsvc"),
	} {
		harness.Progress("stale writes: %s", who.Name)
		var counts staleCounts
		if err := l.editPeople(ctx, who, &counts); err != nil {
			return fmt.Errorf("%s: %w", who.Name, err)
		}
		reads, stale, left := float64(counts.reads.Load()), float64(counts.staleReads.Load()), float64(counts.leftStale.Load())
		table.Add(who.Name, harness.Number(reads), harness.Number(stale), harness.Number(100*stale/reads)+"%", harness.Number(left))
		chart.add(who, 100*stale/reads, left)
	}
	fmt.Printf("### Stale writes: %d people, each written twice on one instance and read without pause on another\n\n%s\n",
		editedPeople, table)
	return chart.save(l.chartFile("stale"))
}

func (l *lab) editPeople(ctx context.Context, who harness.Contender, counts *staleCounts) error {
	s, err := l.setUp(ctx, who, editedPeople, 0, readerDelay)
	if err != nil {
		return err
	}
	defer s.close(ctx)

	var edits errgroup.Group
	edits.SetLimit(3)
	for id := range int64(editedPeople) {
		edits.Go(func() error { return s.edit(ctx, id+1, counts) })
	}
	return edits.Wait()
}

// edit names a cached person "1" and then "2", while a reader checks that it never gets a
// version older than the last that was acknowledged before it asked.
func (s *stage) edit(ctx context.Context, id int64, counts *staleCounts) error {
	writer, reader := s.fleet[0].Client(), s.fleet[1].Client()
	defer writer.Close()
	defer reader.Close()
	if _, err := reader.Get(ctx, id); err != nil {
		return err
	}

	var acknowledged atomic.Int64
	var settled atomic.Bool
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		for i, pause := range []time.Duration{rand.N(longestPause), settleTime} {
			if err := writer.Rename(ctx, id, strconv.Itoa(i+1)); err != nil {
				return err
			}
			acknowledged.Add(1)
			if err := harness.Sleep(ctx, pause); err != nil {
				return err
			}
		}
		settled.Store(true)
		return nil
	})
	tasks.Go(func() error {
		for last := false; !last; {
			last = settled.Load()
			least := acknowledged.Load()
			p, err := reader.Get(ctx, id)
			if err != nil {
				return err
			}
			version, _ := strconv.ParseInt(p.Name, 10, 64) // the seeded name is version 0
			counts.record(version, least, last)
		}
		return nil
	})
	return tasks.Wait()
}

func (c *staleCounts) record(version, least int64, last bool) {
	if least > 0 {
		c.reads.Add(1)
	}
	if version < least {
		c.staleReads.Add(1)
		if last {
			c.leftStale.Add(1)
		}
	}
}
