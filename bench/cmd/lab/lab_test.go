package main

import (
	"image/png"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePeakCountsFromTheStartAndTheSteadyRateFromTheFirstExpiry(t *testing.T) {
	s := series{0, 90, 10, 20, 30, 20}
	assert.InDelta(t, 90, s.peak(), 0)
	assert.InDelta(t, 20, s.steady(), 1e-9)
}

func TestAReadIsStaleOnlyIfOlderThanAnAcknowledgedWrite(t *testing.T) {
	var c staleCounts
	c.record(0, 0, false) // before any write
	c.record(2, 1, false) // of a write still under way
	c.record(1, 2, false)
	c.record(1, 2, true)
	assert.Equal(t, []int64{3, 2, 1}, []int64{c.reads.Load(), c.staleReads.Load(), c.leftStale.Load()})
}

func TestChartsDrawFiguresThatAreAllZero(t *testing.T) {
	l := lab{Charts: t.TempDir()}
	bars := newBarChart("queries")
	bars.add(ours("personsvc"), 0)
	require.NoError(t, bars.save(l.chartFile("bars")))
	require.NoError(t, saveTimelines(l.chartFile("lines"), []timeline{{queries: series{0, 0}, rows: series{0, 0}}}))

	for _, name := range []string{"bars", "lines"} {
		file, err := os.Open(l.chartFile(name))
		require.NoError(t, err)
		_, err = png.Decode(file)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
}
