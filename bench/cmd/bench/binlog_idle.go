package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/personsvc/personsvc/bench/internal/harness"
)

// sameCPU allows for noise, in a figure that is about a hundredth of a core.
const sameCPU = 1.5

// idleCPU measures what two idle instances cost MySQL, and whether others' open work changes that.
func (b *binlogRun) idleCPU(ctx context.Context) error {
	harness.Progress("%-9s MySQL's CPU for idle instances", binlogName)
	fleet, err := b.start(ctx, 2)
	if err != nil {
		return err
	}
	defer fleet.Stop()

	const figure = "MySQL's CPU for two idle instances"
	usual, err := b.watchIdle(ctx, fleet)
	if errors.Is(err, errors.ErrUnsupported) {
		b.table.Add(figure, "needs Linux", "", "not judged")
		return nil
	}
	if err != nil {
		return err
	}
	b.table.Add(figure+", nothing open", cpuText(usual), "", "")

	compare := func(beside string) error {
		cpu, err := b.watchIdle(ctx, fleet)
		ratio := cpu.Ours.Seconds() / usual.Ours.Seconds()
		b.add(figure+", beside "+beside, fmt.Sprintf("%.2fx: %s", ratio, cpuText(cpu)),
			fmt.Sprintf("the same: %gx at most", sameCPU), ratio <= sameCPU)
		return err
	}
	err = b.besideTransaction(ctx, func() error { return compare(harness.Number(b.uncommitted) + " uncommitted rows") })
	if err != nil {
		return err
	}
	return b.besideSnapshot(ctx, func() error { return compare("a snapshot " + harness.Number(b.changes) + " changes old") })
}

// watchIdle first lets the fleet catch up, and afterwards checks that it has not stopped following.
func (b *binlogRun) watchIdle(ctx context.Context, fleet harness.Fleet) (harness.ServerCPU, error) {
	if err := errors.Join(b.follows(ctx, fleet), harness.Sleep(ctx, b.settle)); err != nil {
		return harness.ServerCPU{}, err
	}
	cpu, err := b.db.CPUPerSecond(ctx, b.spell)
	if err != nil {
		return cpu, err
	}
	return cpu, b.follows(ctx, fleet)
}

func cpuText(cpu harness.ServerCPU) string {
	return fmt.Sprintf("%s/s, of %s/s in all", harness.Millis(cpu.Ours), harness.Millis(cpu.Whole))
}
