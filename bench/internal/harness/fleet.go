package harness

import (
	"context"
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
