package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/actorlock/actorlock/bench/internal/locks"
)

// barChart shows each library's rate on a linear scale, the fastest on top.
func barChart(s *Section) (*plot.Plot, error) {
	rows := s.measured()
	slices.SortFunc(rows, func(a, b *Row) int { return cmp.Compare(a.median(rate), b.median(rate)) })
	p := newPlot(Describe(s.Workload), "acquisitions a second: the median and the range")

	var names []string
	var labels plotter.XYLabels
	var ranges struct {
		plotter.XYs
		plotter.XErrors
	}
	for i, row := range rows {
		median := row.median(rate)
		least, most := row.bounds(rate)
		bar, err := plotter.NewBarChart(plotter.Values{median}, 14)
		if err != nil {
			return nil, err
		}
		bar.Horizontal, bar.XMin, bar.LineStyle.Width, bar.Color = true, float64(i), 0, grey
		if row.Kind == locks.Ours {
			bar.Color = blue
		}
		p.Add(bar)

		label := figure(median)
		if s.Workload.Processes > 1 && row.median(share) < starved {
			label += ", starves a process"
		}
		names = append(names, row.Library)
		labels.XYs, labels.Labels = append(labels.XYs, plotter.XY{X: most, Y: float64(i)}), append(labels.Labels, label)
		ranges.XYs = append(ranges.XYs, plotter.XY{X: median, Y: float64(i)})
		ranges.XErrors = append(ranges.XErrors, struct{ Low, High float64 }{median - least, most - median})
	}

	whiskers, err := plotter.NewXErrorBars(ranges)
	if err != nil {
		return nil, err
	}
	figures, err := plotter.NewLabels(labels)
	if err != nil {
		return nil, err
	}
	figures.Offset = vg.Point{X: 5}
	for i := range figures.TextStyle {
		figures.TextStyle[i].Font, figures.TextStyle[i].YAlign = font.From(sans, 9), draw.YCenter
	}
	p.Add(whiskers, figures)
	p.NominalY(names...)
	p.X.Max *= 1.03
	p.X.Tick.Marker = plot.TickerFunc(plainTicks)
	return p, nil
}

func plainTicks(least, most float64) []plot.Tick {
	ticks := slices.DeleteFunc(plot.DefaultTicks{}.Ticks(least, most), plot.Tick.IsMinor)
	for i := range ticks {
		ticks[i].Label = count(ticks[i].Value)
	}
	return ticks
}
