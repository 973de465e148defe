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
	green  = color.RGBA{0x00, 0x9e, 0x73, 0xff}
	pink   = color.RGBA{0xcc, 0x79, 0xa7, 0xff}
	sky    = color.RGBA{0x56, 0xb4, 0xe9, 0xff}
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
		bars := chart{panels: [][]*plot.Plot{{p}}, height: height, notes: s.cutOff("")}
		if err := bars.save(filepath.Join(dir, "bench-"+s.Name+".png")); err != nil {
			return err
		}
	}
	return r.WriteFanOutCharts(dir)
}

// WriteFanOutCharts writes only those of the fan-out study.
func (r *Report) WriteFanOutCharts(dir string) error {
	for _, axis := range r.axes() {
		lines, err := r.fanOutChart(axis)
		if err != nil {
			return err
		}
		name := "bench-fanout-" + strings.ReplaceAll(axis[0].Axis, " ", "-") + ".png"
		if err := lines.save(filepath.Join(dir, name)); err != nil {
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
	return p
}

// A chart is one picture.
type chart struct {
	heading []string       // lines above the panels
	key     []keyEntry     // a line between the two
	panels  [][]*plot.Plot // by row
	height  vg.Length      // of the panels together
	notes   []string       // lines below them
}

// A keyEntry says which library a glyph stands for.
type keyEntry struct {
	library string
	glyph   draw.GlyphStyle
}

const (
	chartWidth vg.Length = 640
	lineHeight vg.Length = 15
	margin     vg.Length = 8
)

// cutOff has a line for each library that has no figures in the section, since a limit or a failure stopped it.
func (s *Section) cutOff(where string) (lines []string) {
	for _, row := range s.Rows {
		if why := row.whyCutOff(); why != "" {
			lines = append(lines, "× "+row.Library+where+" "+why)
		}
	}
	return lines
}

func (r *Row) whyCutOff() string {
	switch {
	case len(r.Trials) > 0:
		return ""
	case r.Failure != "":
		return "failed: " + strings.ReplaceAll(r.Failure, "\n", "; ")
	}
	return r.Skipped
}

func (c chart) draw() *vgimg.Canvas {
	above := lineHeight * vg.Length(len(c.heading)+min(len(c.key), 1))
	below := lineHeight * vg.Length(len(c.notes))
	image := vgimg.NewWith(vgimg.UseWH(chartWidth, above+c.height+below), vgimg.UseDPI(144))
	canvas := draw.New(image)
	style := draw.TextStyle{Color: color.Black, Font: font.From(sans, 9), Handler: plot.DefaultTextHandler, YAlign: draw.YCenter}

	at := vg.Point{X: margin, Y: canvas.Max.Y - margin - lineHeight/2}
	for _, line := range c.heading {
		canvas.FillText(style, at, line)
		at.Y -= lineHeight
	}
	for _, entry := range c.key {
		canvas.DrawGlyph(entry.glyph, at.Add(vg.Point{X: 5}))
		canvas.FillText(style, at.Add(vg.Point{X: 14}), entry.library)
		at.X += style.Width(entry.library) + 30
	}
	for i, line := range c.notes {
		canvas.FillText(style, vg.Point{X: margin, Y: below - lineHeight*vg.Length(i) - 4}, line)
	}

	tiles := draw.Tiles{
		Rows: len(c.panels), Cols: len(c.panels[0]),
		PadX: 20, PadY: 20, PadTop: above + 2*margin, PadBottom: below + margin, PadLeft: margin, PadRight: 2 * margin,
	}
	for i, row := range plot.Align(c.panels, tiles, canvas) {
		for j, tile := range row {
			c.panels[i][j].Draw(tile)
		}
	}
	return image
}

func (c chart) save(path string) error {
	image := c.draw()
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
