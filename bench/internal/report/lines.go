package report

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

// fanOutCharts shows how four measures grow along one axis of the study.
func fanOutCharts(axis []*Section) ([][]*plot.Plot, error) {
	panels := []struct {
		title  string
		of     measure
		format func(float64) string
	}{
		{"Subscriptions", subscriptions, figure},
		{"Messages for each release", messages, figure},
		{"Scripts for each release", scripts, figure},
		{"From a release to the next grant, p50", handoverP50, duration},
	}
	plots := make([]*plot.Plot, len(panels))
	for i, panel := range panels {
		p := newPlot(panel.title, axis[0].Axis)
		p.Legend.Top, p.Legend.Left = true, true
		if err := addLines(p, axis, panel.of, i == 0); err != nil {
			return nil, err
		}
		var ticks plot.ConstantTicks
		for _, s := range axis {
			ticks = append(ticks, plot.Tick{Value: float64(s.Value), Label: count(float64(s.Value))})
		}
		p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, ticks
		p.X.Min, p.X.Max = ticks[0].Value, ticks[len(ticks)-1].Value
		inDecades(&p.Y, panel.format)
		plots[i] = p
	}
	return [][]*plot.Plot{plots[:2], plots[2:]}, nil
}

func addLines(p *plot.Plot, axis []*Section, of measure, legend bool) error {
	colors := []color.Color{red, orange, blue}
	shapes := []draw.GlyphDrawer{draw.SquareGlyph{}, draw.TriangleGlyph{}, draw.CircleGlyph{}}
	for i, first := range axis[0].Rows {
		var xys plotter.XYs
		for _, s := range axis {
			// A logarithmic scale has no place for 0.
			if row := s.Rows[i]; len(row.Trials) > 0 && row.median(of) > 0 {
				xys = append(xys, plotter.XY{X: float64(s.Value), Y: row.median(of)})
			}
		}
		line, points, err := plotter.NewLinePoints(xys)
		if err != nil {
			return err
		}
		line.Color, line.Width = colors[i%len(colors)], 1.5
		// Each is smaller than the last, so that points which coincide all show.
		points.GlyphStyle = draw.GlyphStyle{Color: line.Color, Shape: shapes[i%len(shapes)], Radius: 5}
		for range i {
			points.Radius *= 0.75
		}
		p.Add(line, points)
		if legend {
			p.Legend.Add(first.Library, line, points)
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
