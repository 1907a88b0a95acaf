package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/personsvc/personsvc/bench/internal/harness"
)

// A report is a workload's results: for each contender's name, one for each round.
type report struct {
	workload
	results map[string][]result
}

func (r report) median(name string, figure func(result) float64) float64 {
	return harness.Median(r.results[name], figure)
}

func (r report) total(name string, figure func(result) int) (sum int) {
	for _, res := range r.results[name] {
		sum += figure(res)
	}
	return sum
}

func rate(res result) float64        { return res.rate }
func allocations(res result) float64 { return res.allocations }
func failed(res result) int          { return res.Failed }
func wrong(res result) int           { return res.wrong }

// ratio compares personsvc's rate with the rival's within each round, which cancels the drift
// of the machine between rounds. It returns the median, and how it reads with its range.
func (r report) ratio(rival string) (median float64, text string) {
	ours, theirs := r.results["personsvc"], r.results[rival]
	if rival == "personsvc" || len(ours) == 0 || len(theirs) == 0 {
		return math.NaN(), ""
	}
	ratios := make([]float64, len(ours))
	for i := range ours {
		ratios[i] = ours[i].rate / theirs[i].rate
	}
	return medianRatio(ratios)
}

func medianRatio(ratios []float64) (median float64, text string) {
	median = middle(ratios)
	return median, fmt.Sprintf("%.2fx (%.2f-%.2f)", median, slices.Min(ratios), slices.Max(ratios))
}

func middle[T int | float64 | time.Duration](values []T) float64 {
	return harness.Median(values, func(value T) float64 { return float64(value) })
}

// details has a row for each contender.
func (r report) details(counted bool) harness.Table {
	if r.inProcess {
		return r.callDetails()
	}
	table := harness.Table{{"contender", "ids/s", "ours / this", "p50", "p99",
		"queries/1k", "statements/1k", "CPU/request", "memory", "failed", "wrong"}}
	for _, who := range r.contenders {
		median := func(figure func(result) float64) float64 { return r.median(who.Name, figure) }
		perThousand := func(count func(result) int) string {
			if !counted {
				return ""
			}
			return harness.Number(median(func(res result) float64 { return 1000 * float64(count(res)) / float64(res.Requests) }))
		}
		_, ratio := r.ratio(who.Name)
		table.Add(who.Name, harness.Number(median(rate)), ratio,
			harness.Millis(time.Duration(median(func(res result) float64 { return float64(res.P50) }))),
			harness.Millis(time.Duration(median(func(res result) float64 { return float64(res.P99) }))),
			perThousand(func(res result) int { return res.Queries }),
			perThousand(func(res result) int { return res.Statements }),
			harness.Number(median(func(res result) float64 { return 1e6 * res.cpu.Seconds() / float64(res.Requests) }))+" µs",
			harness.Megabytes(uint64(median(func(res result) float64 { return float64(res.memory) }))),
			harness.Number(r.total(who.Name, failed)), harness.Number(r.total(who.Name, wrong)))
	}
	return table
}

func (r report) callDetails() harness.Table {
	table := harness.Table{{"contender", "time/call", "ours / this", "allocations/call", "wrong"}}
	for _, who := range r.contenders {
		_, ratio := r.ratio(who.Name)
		table.Add(who.Name, harness.Number(1e9/r.median(who.Name, rate))+" ns", ratio,
			fmt.Sprintf("%.2f", r.median(who.Name, allocations)), harness.Number(r.total(who.Name, wrong)))
	}
	return table
}

// judge compares personsvc with the strongest of the target's rivals. It gives no verdict
// unless all of them ran.
func (r report) judge() (rival, ratio, verdict string) {
	lowest, complete := math.Inf(1), true
	for _, name := range r.target.rivals {
		median, text := r.ratio(name)
		complete = complete && text != ""
		if median < lowest {
			lowest, rival, ratio = median, name, text
		}
	}
	if !complete {
		return rival, ratio, "not judged"
	}
	clean := r.total("personsvc", failed) == 0 && r.total("personsvc", wrong) == 0 && r.median("personsvc", allocations) < 0.005
	return rival, ratio, harness.Verdict(clean && lowest >= r.target.ratio)
}

func summary(reports []report) harness.Table {
	table := harness.Table{{"workload", "target", "against", "ratio", "result"}}
	for _, r := range reports {
		rival, ratio, verdict := r.judge()
		table.Add(r.title, r.target.text, rival, ratio, verdict)
	}
	return table
}

// wrongAnswers fails the run if its figures can't be trusted. A peer that is stale after
// writes is only doing what it is known to do.
func wrongAnswers(reports []report) (err error) {
	for _, r := range reports {
		for _, who := range r.contenders {
			if n := r.total(who.Name, wrong); n > 0 && (who.Ours() || r.load.Writes == 0) {
				err = errors.Join(err, fmt.Errorf("%s: %s gave %d wrong answers", r.name, who.Name, n))
			}
		}
	}
	return err
}
