package report

import (
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

// A panel shows one measure along an axis of the fan-out study.
type panel struct {
	title  string
	of     measure
	format func(float64) string
	linear bool // it is a share, which may well be 0
}

var panels = [][]panel{
	{{"Subscriptions", subscriptions, figure, false}, {"Messages for each release", messages, figure, false}},
	{{"Commands for each release", commands, figure, false}, {"Redis's CPU for each release", redisCPU, duration, false}},
	{{"Handover to another process, p50", handoverP50, duration, false}, {"Grants that stayed in a process", stayed, wholePercent, true}},
}

// glyphs are in the order of the rows. Each is smaller than the last, so that points which coincide all show.
var glyphs = []draw.GlyphStyle{
	{Color: red, Shape: draw.SquareGlyph{}, Radius: 6},
	{Color: orange, Shape: draw.TriangleGlyph{}, Radius: 5.5},
	{Color: green, Shape: draw.RingGlyph{}, Radius: 4.5},
	{Color: sky, Shape: draw.BoxGlyph{}, Radius: 3.5},
	{Color: blue, Shape: draw.CircleGlyph{}, Radius: 2.5},
	{Color: pink, Shape: draw.PyramidGlyph{}, Radius: 2.5},
}

// fanOutChart shows how the measures grow along one axis of the study.
func (r *Report) fanOutChart(axis []*Section) (chart, error) {
	c := chart{height: 560, heading: []string{
		"Fixed: " + describeFixed(axis[0]) + ".",
		r.Server + "; " + r.Machine + ".",
	}}
	for i, row := range axis[0].Rows {
		c.key = append(c.key, keyEntry{row.Library, glyphs[i]})
	}
	for _, s := range axis {
		c.notes = append(c.notes, s.cutOff(" at "+count(float64(s.Value)))...)
	}
	for _, row := range panels {
		var plots []*plot.Plot
		for _, panel := range row {
			p, err := panel.plot(axis)
			if err != nil {
				return c, err
			}
			plots = append(plots, p)
		}
		c.panels = append(c.panels, plots)
	}
	return c, nil
}

func (panel panel) plot(axis []*Section) (*plot.Plot, error) {
	p := newPlot(panel.title, axis[0].Axis)
	for i := range axis[0].Rows {
		if err := panel.addLine(p, axis, i); err != nil {
			return nil, err
		}
	}
	if panel.linear {
		p.Y.Min, p.Y.Max = 0, 1
		p.Y.Tick.Marker = plot.ConstantTicks{{Value: 0, Label: panel.format(0)}, {Value: 0.5, Label: panel.format(0.5)}, {Value: 1, Label: panel.format(1)}}
	} else {
		inDecades(&p.Y, panel.format)
	}
	if err := markCutOff(p, axis); err != nil {
		return nil, err
	}

	var ticks plot.ConstantTicks
	for _, s := range axis {
		ticks = append(ticks, plot.Tick{Value: float64(s.Value), Label: count(float64(s.Value))})
	}
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, ticks
	p.X.Min, p.X.Max = ticks[0].Value/1.1, ticks[len(ticks)-1].Value*1.1 // there may be only one
	return p, nil
}

// addLine draws the library that is in row i of every section.
func (panel panel) addLine(p *plot.Plot, axis []*Section, i int) error {
	var xys plotter.XYs
	for _, s := range axis {
		// A logarithmic scale has no place for 0.
		if y := s.Rows[i].median(panel.of); y > 0 || y == 0 && panel.linear {
			xys = append(xys, plotter.XY{X: float64(s.Value), Y: y})
		}
	}
	line, points, err := plotter.NewLinePoints(xys)
	if err != nil {
		return err
	}
	line.Color, line.Width = glyphs[i].Color, 1.5
	points.GlyphStyle = glyphs[i]
	p.Add(line, points)
	return nil
}

// markCutOff puts a cross at the top of the panel for each point that could not be measured.
// Without it, the line of a library that the server could not carry would merely end early.
func markCutOff(p *plot.Plot, axis []*Section) error {
	for _, s := range axis {
		for i, row := range s.Rows {
			if row.whyCutOff() == "" {
				continue
			}
			cross, err := plotter.NewScatter(plotter.XYs{{X: float64(s.Value), Y: p.Y.Max}})
			if err != nil {
				return err
			}
			cross.GlyphStyle = draw.GlyphStyle{Color: glyphs[i].Color, Shape: draw.CrossGlyph{}, Radius: glyphs[i].Radius + 2}
			p.Add(cross)
		}
	}
	return nil
}

// inDecades makes an axis logarithmic, from one power of ten to another.
func inDecades(a *plot.Axis, format func(float64) string) {
	if a.Min > a.Max { // it has no points
		a.Min, a.Max = 1, 1
	}
	low := int(math.Floor(math.Log10(a.Min)))
	high := max(int(math.Ceil(math.Log10(a.Max))), low+1)
	var ticks plot.ConstantTicks
	for power := low; power <= high; power++ {
		ticks = append(ticks, plot.Tick{Value: math.Pow10(power), Label: format(math.Pow10(power))})
	}
	a.Min, a.Max, a.Scale, a.Tick.Marker = math.Pow10(low), math.Pow10(high), plot.LogScale{}, ticks
}
