package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/personsvc/personsvc/bench/internal/harness"
)

// growOlder always changes the row. An update that changed nothing would never reach the binary log.
// Without the hint, a new table's statistics can make MySQL scan and lock all of it.
const growOlder = "UPDATE person FORCE INDEX (PRIMARY) SET age = (COALESCE(age, 0) + 1) % 100"

var clientCounts = []int{1, 16}

// updateRates has, for each number of clients, the updates a second of each round.
type updateRates map[int][]float64

// otherUpdates compares another client's rate beside two instances with its rate alone.
func (b *binlogRun) otherUpdates(ctx context.Context) error {
	alone, beside := updateRates{}, updateRates{}
	turns := []func() error{
		func() error { return b.updateTurn(ctx, alone) },
		func() error { return b.updateBesideUs(ctx, beside) },
	}
	for round := range b.rounds {
		harness.Progress("%-9s round %d/%d  another client's updates", binlogName, round+1, b.rounds)
		for turn := range turns {
			if err := turns[(round+turn)%len(turns)](); err != nil {
				return err
			}
		}
	}

	for _, clients := range clientCounts {
		ratios := make([]float64, b.rounds)
		for round := range ratios {
			ratios[round] = beside[clients][round] / alone[clients][round]
		}
		median, text := medianRatio(ratios)
		b.add(fmt.Sprint("others' UPDATEs with us against without, ", clients, " at a time"),
			fmt.Sprintf("%s: %s/s, %s/s", text, harness.Number(middle(beside[clients])), harness.Number(middle(alone[clients]))),
			"0.9x or more", median >= 0.9)
	}
	return nil
}

func (b *binlogRun) updateBesideUs(ctx context.Context, rates updateRates) error {
	fleet, err := b.start(ctx, 2)
	if err != nil {
		return err
	}
	defer fleet.Stop()
	if err := b.updateTurn(ctx, rates); err != nil {
		return err
	}
	return b.follows(ctx, fleet)
}

func (b *binlogRun) updateTurn(ctx context.Context, rates updateRates) error {
	for _, clients := range clientCounts {
		rate, err := b.updateRate(ctx, clients)
		if err != nil {
			return err
		}
		rates[clients] = append(rates[clients], rate)
	}
	return nil
}

// updateRate has each client update hot ids at random, one to a commit.
func (b *binlogRun) updateRate(ctx context.Context, clients int) (float64, error) {
	b.db.DB.SetMaxIdleConns(clients)
	var updates atomic.Int64
	updating, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for range clients {
		updating.Go(func() error {
			for time.Since(began) < b.turn {
				if _, err := b.db.DB.ExecContext(ctx, growOlder+" WHERE id = ?", 1+rand.IntN(hotIDs)); err != nil {
					return err
				}
				updates.Add(1)
			}
			return nil
		})
	}
	err := updating.Wait()
	return float64(updates.Load()) / time.Since(began).Seconds(), err
}
