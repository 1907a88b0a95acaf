package harness

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// A Table prints as Markdown that also lines up in a terminal. Its first row is the header.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

func (t Table) String() string {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width)
	}
	var out strings.Builder
	for _, row := range slices.Concat(t[:1], Table{rule}, t[1:]) {
		for i, cell := range row {
			fmt.Fprintf(&out, "| %-*s ", widths[i], cell)
		}
		out.WriteString("|\n")
	}
	return out.String()
}

// Number formats a figure for a table: whole from 100 up, with three digits below that.
func Number[T int | float64](n T) string {
	if f := float64(n); math.Abs(f) < 100 {
		return fmt.Sprintf("%.3g", math.Round(f*1000)/1000)
	}
	return humanize.Comma(int64(math.Round(float64(n))))
}

// Millis formats a duration in milliseconds.
func Millis(d time.Duration) string { return Number(d.Seconds()*1000) + " ms" }

// Megabytes formats a size in millions of bytes.
func Megabytes(bytes uint64) string { return fmt.Sprintf("%.0f MB", float64(bytes)/1e6) }

// Verdict says whether a target was met.
func Verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// Median returns the middle of the values that figure gives for the items.
func Median[T any](items []T, figure func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = figure(item)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
