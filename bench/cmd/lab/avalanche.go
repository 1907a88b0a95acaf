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
	fewKeys, manyKeys = 1000, 100_000
	lifetimes         = 3  // how long an avalanche is watched, in TTLs
	readsInUse        = 3  // with fewer reads of a key in a TTL, many expire unread and there is no wave to flatten
	peakLimit         = 12 // personsvc's target with fewKeys, in queries a second
)

// A timeline is what the database saw while the keys were being read.
type timeline struct {
	who           harness.Contender
	queries, rows series
	waited        int // reads that waited for the database
	harness.Outcome
}

// A series is a rate for each second of an avalanche.
type series []float64

func (s series) peak() float64 { return slices.Max(s) }

// steady is the mean after the first TTL, in which nothing needs to happen.
func (s series) steady() (mean float64) {
	s = s[len(s)/lifetimes:]
	for _, rate := range s {
		mean += rate / float64(len(s))
	}
	return mean
}

// avalanche caches keys together and reads them at random. The variants mostly wait, so they
// run side by side.
func (l *lab) avalanche(ctx context.Context) error {
	timelines, err := l.watchAll(ctx, fewKeys,
		naive("fixed TTL", "aside"),
		naive("TTL with jitter", "jitter"),
		naive("never expire, paced refresh", "renew").With(fmt.Sprint("--renew-ids=", fewKeys)),
		ours("personsvc"))
	if err != nil {
		return err
	}
	t := timelines[len(timelines)-1]
	fmt.Printf("Target, a peak of %d queries a second or fewer and no read that waits: %s.\n\n",
		peakLimit, harness.Verdict(t.queries.peak() < peakLimit+0.5 && t.waited+t.Failed == 0))
	return saveTimelines(l.chartFile("avalanche"), timelines)
}

// largeAvalanche runs alone, as it takes both cores to keep this many keys in use.
func (l *lab) largeAvalanche(ctx context.Context) error {
	timelines, err := l.watchAll(ctx, manyKeys, ours("personsvc"))
	if err != nil {
		return err
	}
	t := timelines[0]
	queries, rows := t.queries.peak()/t.queries.steady(), t.rows.peak()/t.rows.steady()
	verdict := harness.Verdict(queries <= 2 && rows <= 2 && t.Failed == 0)
	if t.Requests < manyKeys*lifetimes*readsInUse {
		verdict = "not judged, as the reads were too few to keep the keys in use"
	}
	fmt.Printf("Target, a peak of at most twice the steady rate: queries %.2fx, rows %.2fx: %s.\n\n", queries, rows, verdict)
	return saveTimelines(l.chartFile("avalanche-large"), timelines)
}

// watchAll runs the variants and prints their table.
func (l *lab) watchAll(ctx context.Context, keys int, variants ...harness.Contender) ([]timeline, error) {
	stages := make([]*stage, len(variants))
	for i, who := range variants {
		s, err := l.setUp(ctx, who.With(fmt.Sprint("--ttl=", l.TTL)), keys, 0)
		if err != nil {
			return nil, err
		}
		defer s.close(ctx)
		stages[i] = s
	}
	timelines := make([]timeline, len(variants))
	watching, watchCtx := errgroup.WithContext(ctx)
	for i, s := range stages {
		timelines[i].who = variants[i]
		watching.Go(func() error { return s.watch(watchCtx, &timelines[i], lifetimes*l.TTL) })
	}
	if err := watching.Wait(); err != nil {
		return nil, err
	}

	table := harness.Table{{"defence", "queries/s: peak", "steady", "rows/s: peak", "steady", "reads that waited", "failed", "reads/s"}}
	for _, t := range timelines {
		table.Add(t.who.Name, whole(t.queries.peak()), harness.Number(t.queries.steady()), whole(t.rows.peak()),
			harness.Number(t.rows.steady()), harness.Number(t.waited), harness.Number(t.Failed), harness.Number(t.Rate()))
	}
	fmt.Printf("### Avalanche: %s keys cached together for %v, read at random on 4 connections\n\n%s\n",
		harness.Number(keys), l.TTL, table)
	return timelines, nil
}

// watch fills the cache, and only then starts to count.
func (s *stage) watch(ctx context.Context, t *timeline, d time.Duration) error {
	client := s.fleet[0].Client()
	defer client.Close()
	keys := int64(s.db.Rows)
	if err := s.cacheTogether(ctx, t.who, keys); err != nil {
		return err
	}
	waitedBefore, err := client.DatabaseAnswers(ctx)
	if err != nil {
		return err
	}

	tasks, taskCtx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return s.sample(taskCtx, t, int(d.Seconds())) })
	tasks.Go(func() (err error) {
		t.Outcome, err = s.fleet.Run(taskCtx, harness.Load{Pattern: harness.Uniform, First: 1, Count: keys, Connections: 4, Duration: d})
		return err
	})
	if err := tasks.Wait(); err != nil {
		return err
	}
	waited, err := client.DatabaseAnswers(ctx)
	t.waited = waited - waitedBefore
	return err
}

// cacheTogether asks personsvc in batches. One at a time, many keys would take a good part of a TTL.
func (s *stage) cacheTogether(ctx context.Context, who harness.Contender, keys int64) error {
	if !who.Ours() {
		return s.fleet.Prime(ctx, keys)
	}
	return s.fleet.PrimeInBatches(ctx, keys)
}

// sample reads MySQL's counts every second. It divides by the time that really passed, so
// that a late reading does not look like a peak.
func (s *stage) sample(ctx context.Context, t *timeline, seconds int) error {
	before, err := s.db.Counts(ctx)
	then := time.Now()
	for second := 1; second <= seconds && err == nil; second++ {
		var after harness.Counts
		if err = harness.Sleep(ctx, time.Until(then.Add(time.Second))); err == nil {
			after, err = s.db.Counts(ctx)
		}
		now := time.Now()
		work, elapsed := after.Since(before), now.Sub(then).Seconds()
		t.queries, t.rows = append(t.queries, float64(work.Queries)/elapsed), append(t.rows, float64(work.Rows)/elapsed)
		before, then = after, now
		if t.who.Ours() && second%10 == 0 {
			harness.Progress("avalanche of %s keys: %d of %d s", harness.Number(s.db.Rows), second, seconds)
		}
	}
	return err
}
