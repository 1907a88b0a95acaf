package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/personsvc/personsvc/bench/internal/harness"
)

const (
	askEvery = 2 * time.Millisecond
	patience = 30 * time.Second // after which an instance is broken, not slow
)

// plainSQL measures how soon a change that bypasses the service shows on every instance.
func (b *binlogRun) plainSQL(ctx context.Context) error {
	harness.Progress("%-9s how soon plain SQL shows", binlogName)
	fleet, err := b.start(ctx, 2)
	if err != nil {
		return err
	}
	defer fleet.Stop()
	const figure = "plain SQL shows on both instances"
	if err := b.timeChanges(ctx, fleet, figure); err != nil {
		return err
	}
	return b.besideTransaction(ctx, func() error {
		return b.timeChanges(ctx, fleet, fmt.Sprintf("%s, beside %s uncommitted rows", figure, harness.Number(b.uncommitted)))
	})
}

func (b *binlogRun) timeChanges(ctx context.Context, fleet harness.Fleet, figure string) error {
	delays := make([]time.Duration, b.tries)
	for i := range delays {
		// Or each change would come just after the look at the log that showed the last one.
		err := harness.Sleep(ctx, rand.N(100*time.Millisecond))
		if err == nil {
			delays[i], err = b.timeChange(ctx, fleet)
		}
		if err != nil {
			return err
		}
	}
	median, worst := time.Duration(middle(delays)), slices.Max(delays)
	b.add(figure, fmt.Sprintf("median %s, worst %s", harness.Millis(median), harness.Millis(worst)),
		"100 ms, 500 ms", median <= 100*time.Millisecond && worst <= 500*time.Millisecond)
	return nil
}

// follows fails unless the fleet both caches and notices changes. One that did not would cost MySQL little.
func (b *binlogRun) follows(ctx context.Context, fleet harness.Fleet) error {
	_, err := b.timeChange(ctx, fleet)
	return err
}

// timeChange renames a person whom every instance has cached. It returns the time from the
// commit until the last of them answers with the new name.
func (b *binlogRun) timeChange(ctx context.Context, fleet harness.Fleet) (time.Duration, error) {
	id, name := 1+rand.Int64N(hotIDs), fmt.Sprint("Renamed ", rand.Int64())
	err := awaitAll(ctx, fleet, func(ctx context.Context, client harness.Client) (bool, error) {
		return client.Cached(ctx, id)
	})
	if err != nil {
		return 0, fmt.Errorf("waiting for person %d to be cached: %w", id, err)
	}
	if _, err := b.db.DB.ExecContext(ctx, "UPDATE person SET name = ? WHERE id = ?", name, id); err != nil {
		return 0, err
	}
	committed := time.Now()
	err = awaitAll(ctx, fleet, func(ctx context.Context, client harness.Client) (bool, error) {
		p, err := client.Get(ctx, id)
		return p.Name == name, err
	})
	if err != nil {
		return 0, fmt.Errorf("waiting for the new name of person %d: %w", id, err)
	}
	return time.Since(committed), nil
}

// awaitAll keeps asking every instance until it passes the check.
func awaitAll(ctx context.Context, fleet harness.Fleet, check func(context.Context, harness.Client) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var asking errgroup.Group
	for _, in := range fleet {
		asking.Go(func() error {
			client := in.Client()
			defer client.Close()
			for {
				passed, err := check(ctx, client)
				if passed || err != nil {
					return err
				}
				if err := harness.Sleep(ctx, askEvery); err != nil {
					return err
				}
			}
		})
	}
	return asking.Wait()
}
