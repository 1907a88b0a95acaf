package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/personsvc/personsvc/cachex"
	"github.com/personsvc/personsvc/internal/history"
)

// TestHistory runs the readers at full speed, with nothing broken and no other scenario beside it.
func TestHistory(t *testing.T) {
	r := newRig(t, func(r *rig) { r.pace = history.Config{Readers: 8, Writers: 2, WriteRest: 30 * time.Millisecond} })
	r.awaitHealth()
	r.Log(r.serve(byForm(quota{reads: 5000, writes: 300}, quota{reads: 1_000_000, writes: 20_000}), 0, nil))
	r.checkHistory(nil)

	for step, answers := range map[string]func(cachex.Stats) uint64{
		"memory":   func(s cachex.Stats) uint64 { return s.Answers.Memory },
		"redis":    func(s cachex.Stats) uint64 { return s.Answers.Redis },
		"filter":   func(s cachex.Stats) uint64 { return s.Answers.Filter },
		"database": func(s cachex.Stats) uint64 { return s.Answers.Database },
	} {
		count := r.total(answers)
		r.Logf("%s answered %d", step, count)
		assert.Greater(t, count, uint64(100), "the step %q was hardly tested", step)
	}
	r.shutDown()
}

// TestNoFault gives the figures against which those of the faults are read.
func TestNoFault(t *testing.T) {
	run(t, scenario{name: "paced", inject: func(*rig) fault { return fault{} }, costsAWindow: true})
}
