package report

import (
	"image/color"
	"os"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// These stay apart for readers who are colour-blind.
var (
	blue   = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	orange = color.RGBA{0xe6, 0x9f, 0x00, 0xff}
	red    = color.RGBA{0xd5, 0x5e, 0x00, 0xff}
	grey   = color.RGBA{0xb0, 0xb0, 0xb0, 0xff}
)

var sans = font.Font{Typeface: "Liberation", Variant: "Sans"}

// WriteCharts writes a PNG for each workload that runs flat out, and for each axis of the fan-out study.
func (r *Report) WriteCharts(dir string) error {
	for _, s := range r.Sections {
		if s.Axis != "" || s.Workload.Timed() || len(s.measured()) == 0 {
			continue
		}
		p, err := barChart(s)
		if err != nil {
			return err
		}
		height := vg.Points(70 + 20*float64(len(s.measured())))
		if err := save(filepath.Join(dir, "bench-"+s.Name+".png"), height, [][]*plot.Plot{{p}}); err != nil {
			return err
		}
	}
	return r.WriteFanOutCharts(dir)
}

// WriteFanOutCharts writes only those of the fan-out study.
func (r *Report) WriteFanOutCharts(dir string) error {
	for _, axis := range r.axes() {
		panels, err := fanOutCharts(axis)
		if err != nil {
			return err
		}
		name := "bench-fanout-" + strings.ReplaceAll(axis[0].Axis, " ", "-") + ".png"
		if err := save(filepath.Join(dir, name), vg.Points(440), panels); err != nil {
			return err
		}
	}
	return nil
}

func newPlot(title, xLabel string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.TextStyle.Font, p.Title.Padding = title, font.From(sans, 11), 8
	p.X.Label.Text, p.X.Label.TextStyle.Font = xLabel, font.From(sans, 9)
	p.X.Tick.Label.Font, p.Y.Tick.Label.Font = font.From(sans, 9), font.From(sans, 9)
	p.Legend.TextStyle.Font, p.Legend.Padding = font.From(sans, 9), 5
	return p
}

func save(path string, height vg.Length, panels [][]*plot.Plot) error {
	image := vgimg.NewWith(vgimg.UseWH(vg.Points(640), height), vgimg.UseDPI(144))
	tiles := draw.Tiles{
		Rows: len(panels), Cols: len(panels[0]),
		PadX: 20, PadY: 20, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 16,
	}
	for i, row := range plot.Align(panels, tiles, draw.New(image)) {
		for j, canvas := range row {
			panels[i][j].Draw(canvas)
		}
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(file); err != nil {
		_ = file.Close()
		return err
	}
	return file.Close()
}
