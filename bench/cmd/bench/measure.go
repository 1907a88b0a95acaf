package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/personsvc/personsvc/bench/internal/harness"
)

// A result is one contender's turn.
type result struct {
	rate float64 // ids a second
	harness.Outcome
	harness.Counts
	cpu         time.Duration
	memory      uint64
	wrong       int
	allocations float64 // for each call, in process
}

// overHTTP gives fresh processes of the contender one turn under wrk.
func (c *comparison) overHTTP(ctx context.Context, w workload, who contender) (result, error) {
	load := w.load
	load.Connections, load.Threads, load.Duration = cmp.Or(load.Connections, c.Connections), c.Threads, c.Duration
	if who.unbatched {
		load.Batch = 1
	}
	flags, profile := []string{fmt.Sprint("--pool=", c.Pool)}, ""
	if who.Ours() {
		flags = c.Flag
		if !who.unbatched {
			profile = c.profileName(w.name)
		}
	}

	backends := slices.Repeat([]harness.Backend{c.backend}, cmp.Or(c.Instances, w.instances, 1))
	fleet, err := c.rig.StartFleet(ctx, who.With(flags...), backends...)
	if err != nil {
		return result{}, err
	}
	defer fleet.Stop()
	if err := w.warmUp.run(ctx, fleet, load); err != nil {
		return result{}, fmt.Errorf("warm up: %w", err)
	}
	res, err := measure(ctx, c.db, fleet, load, profile)
	if who.Peer == "gin" {
		res.wrong = 0 // its one answer is not meant to be right
	}
	return res, err
}

func (w warmUp) run(ctx context.Context, fleet harness.Fleet, load harness.Load) error {
	switch w {
	case cacheHot:
		return fleet.Prime(ctx, hotIDs)
	case rehearse:
		_, err := fleet.Run(ctx, load)
		return err
	default:
		return fleet.Prime(ctx, 1000)
	}
}

// measure runs the load, and checks a sample of the answers. It profiles the first instance
// if profile names a file.
func measure(ctx context.Context, db *harness.Database, fleet harness.Fleet, load harness.Load, profile string) (res result, err error) {
	checker := harness.NewChecker(fleet, load)
	defer checker.Close()
	cpuBefore, err := fleet.CPU(ctx)
	if err != nil {
		return res, err
	}
	res.Counts, err = db.Count(ctx, func() (err error) {
		var profiling errgroup.Group
		if profile != "" {
			profiling.Go(func() error { return fleet[0].Profile(ctx, profile, load.Duration) })
		}
		stop := checker.Watch(ctx)
		res.Outcome, err = fleet.Run(ctx, load)
		stop()
		return errors.Join(err, profiling.Wait())
	})
	if err != nil {
		return res, err
	}
	cpuAfter, cpuErr := fleet.CPU(ctx)
	if load.Writes > 0 {
		time.Sleep(2 * res.P99) // writes that wrk left in flight still commit
	}
	res.wrong, err = checker.Wrong(ctx, db)

	res.rate = res.Rate() * float64(load.IDsPerRead())
	res.cpu, res.memory = cpuAfter-cpuBefore, fleet.PeakMemory()
	res.Failed += checker.Failed
	return res, errors.Join(cpuErr, err)
}

// profileName is the path of a profile without its extension, or empty if none is wanted.
func (s shared) profileName(name string) string {
	if s.Profile == "" {
		return ""
	}
	return filepath.Join(s.Profile, name)
}
