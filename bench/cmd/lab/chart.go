package main

import (
	"errors"
	"image/color"
	"math"
	"os"
	"path/filepath"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/personsvc/personsvc/bench/internal/harness"
)

const chartWidth = 9 * vg.Inch

func (l *lab) chartFile(name string) string { return filepath.Join(l.Charts, "lab-"+name+".png") }

func whole(f float64) string { return harness.Number(math.Round(f)) }

func colorOf(who harness.Contender) color.Color {
	if who.Ours() {
		return color.RGBA{R: 0x0b, G: 0x6e, B: 0xb8, A: 0xff}
	}
	return color.RGBA{R: 0xd9, G: 0x73, B: 0x1a, A: 0xff}
}

func sans(size vg.Length, styles ...*text.Style) {
	for _, style := range styles {
		style.Font.Variant, style.Font.Size = "Sans", size
	}
}

func newPanel(title string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.Padding = title, 6
	sans(11, &p.Title.TextStyle)
	sans(10, &p.X.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label)
	return p
}

// A barChart has a panel for each figure, and in each a bar for each variant.
type barChart struct {
	titles   []string
	variants []harness.Contender
	figures  [][]float64 // by variant, then by panel
}

func newBarChart(titles ...string) *barChart { return &barChart{titles: titles} }

func (c *barChart) add(who harness.Contender, figures ...float64) {
	c.variants, c.figures = append(c.variants, who), append(c.figures, figures)
}

func (c *barChart) save(file string) error {
	var panels []*plot.Plot
	for column, title := range c.titles {
		p := newPanel(title)
		names := make([]string, len(c.variants))
		for i, who := range c.variants {
			place := len(c.variants) - 1 - i // the first is on top
			if err := addBar(p, float64(place), c.figures[i][column], colorOf(who)); err != nil {
				return err
			}
			if column == 0 {
				names[place] = who.Name
			}
		}
		p.NominalY(names...)
		p.HideX()
		p.Y.Min, p.Y.Max = -0.5, float64(len(names))-0.5
		panels = append(panels, p)
	}
	return savePanels(file, 1.9*vg.Inch, [][]*plot.Plot{panels})
}

func addBar(p *plot.Plot, place, value float64, fill color.Color) error {
	bar, barErr := plotter.NewBarChart(plotter.Values{value}, 16)
	label, labelErr := plotter.NewLabels(plotter.XYLabels{
		XYs: plotter.XYs{{X: value, Y: place}}, Labels: []string{" " + harness.Number(value)},
	})
	if err := errors.Join(barErr, labelErr); err != nil {
		return err
	}
	bar.Horizontal, bar.XMin, bar.Color, bar.LineStyle.Color = true, place, fill, fill
	label.TextStyle[0].YAlign = text.YCenter
	sans(10, &label.TextStyle[0])
	p.Add(bar, label)
	return nil
}

// saveTimelines draws a row for each variant, queries beside rows. A column has one scale.
func saveTimelines(file string, timelines []timeline) error {
	var panels [][]*plot.Plot
	var tops [2]float64
	for _, t := range timelines {
		queries, queriesErr := linePanel(t.who, "queries", t.queries)
		rows, rowsErr := linePanel(t.who, "rows", t.rows)
		if err := errors.Join(queriesErr, rowsErr); err != nil {
			return err
		}
		panels = append(panels, []*plot.Plot{queries, rows})
		tops = [2]float64{max(tops[0], t.queries.peak()), max(tops[1], t.rows.peak())}
	}
	for column, top := range tops {
		for _, row := range panels {
			row[column].Y.Min, row[column].Y.Max = 0, 1.1*top
		}
		panels[len(panels)-1][column].X.Label.Text = "seconds since the keys were cached"
	}
	return savePanels(file, vg.Length(len(panels))*1.4*vg.Inch+0.6*vg.Inch, panels)
}

func linePanel(who harness.Contender, unit string, s series) (*plot.Plot, error) {
	points := make(plotter.XYs, len(s)+1)
	for i, rate := range s {
		points[i+1] = plotter.XY{X: float64(i + 1), Y: rate}
	}
	line, err := plotter.NewLine(points)
	if err != nil {
		return nil, err
	}
	line.StepStyle, line.Color, line.FillColor = plotter.PreStep, colorOf(who), colorOf(who)
	p := newPanel(who.Name + ": " + unit + " a second, peak " + whole(s.peak()))
	p.Add(line)
	return p, nil
}

func savePanels(file string, height vg.Length, panels [][]*plot.Plot) error {
	image := vgimg.NewWith(vgimg.UseWH(chartWidth, height), vgimg.UseDPI(110))
	tiles := draw.Tiles{
		Rows: len(panels), Cols: len(panels[0]),
		PadX: 16, PadY: 10, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 12,
	}
	for i, row := range plot.Align(panels, tiles, draw.New(image)) {
		for j, canvas := range row {
			panels[i][j].Draw(canvas)
		}
	}
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	_, err = vgimg.PngCanvas{Canvas: image}.WriteTo(out)
	return errors.Join(err, out.Close())
}
