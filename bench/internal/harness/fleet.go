package harness

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Fleet is the instances of one contender.
type Fleet []*Instance

// StartFleet starts an instance on each backend, and returns when all are ready, filters included.
func (r *Rig) StartFleet(ctx context.Context, c Contender, backends ...Backend) (Fleet, error) {
	var fleet Fleet
	for _, backend := range backends {
		in, err := r.Start(ctx, c, backend)
		if err == nil {
			fleet = append(fleet, in)
			if c.Ours() {
				err = in.AwaitFilter(ctx)
			}
		}
		if err != nil {
			fleet.Stop()
			return nil, err
		}
	}
	return fleet, nil
}

// PrimeInBatches reads the ids 1 to n on each instance. It is quicker than Prime, but only for personsvc.
func (f Fleet) PrimeInBatches(ctx context.Context, n int64) error {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i) + 1
	}
	for _, in := range f {
		client := in.Client()
		defer client.Close()
		for batch := range slices.Chunk(ids, 1000) {
			if _, err := client.GetMany(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// Stop ends every instance.
func (f Fleet) Stop() {
	var stopping sync.WaitGroup
	for _, in := range f {
		stopping.Go(in.Stop)
	}
	stopping.Wait()
}

// PeakMemory is that of the largest instance, in bytes.
func (f Fleet) PeakMemory() (peak uint64) {
	for _, in := range f {
		peak = max(peak, in.PeakMemory())
	}
	return peak
}

// CPU is the processor time that the instances have used so far.
func (f Fleet) CPU(ctx context.Context) (time.Duration, error) {
	var seconds float64
	for _, in := range f {
		times, err := in.process.TimesWithContext(ctx)
		if err != nil {
			return 0, err
		}
		seconds += times.User + times.System
	}
	return time.Duration(seconds * float64(time.Second)), nil
}
