package desktop

import (
	"image"
	"image/color"
	"image/draw"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"zing/agent/api"
)

// chart is one picture, however many boxes it holds: an object for each would be too slow.
type chart struct {
	widget.BaseWidget
	raster *canvas.Raster
}

func newChart(height float32, paint func(painter)) *chart {
	c := &chart{raster: canvas.NewRaster(func(width, height int) image.Image {
		picture := image.NewRGBA(image.Rect(0, 0, width, height))
		paint(painter{picture})
		return picture
	})}
	c.raster.ScaleMode = canvas.ImageScalePixels
	c.raster.SetMinSize(fyne.NewSize(0, height))
	c.ExtendBaseWidget(c)
	return c
}

func (c *chart) CreateRenderer() fyne.WidgetRenderer { return widget.NewSimpleRenderer(c.raster) }

// painter draws in a square that goes from 0 to 1 each way, from the top left.
type painter struct{ *image.RGBA }

func (p painter) pixels(left, top, right, bottom float64) image.Rectangle {
	width, height := float64(p.Rect.Dx()), float64(p.Rect.Dy())
	return image.Rect(int(left*width), int(top*height), int(right*width), int(bottom*height))
}

func (p painter) box(left, top, right, bottom float64, fill color.Color) {
	draw.Draw(p.RGBA, p.pixels(left, top, right, bottom), image.NewUniform(fill), image.Point{}, draw.Over)
}

// block is a box that never vanishes, and keeps clear of its neighbours where there is room.
func (p painter) block(left, top, right, bottom float64, fill color.Color) {
	const roomy = 5
	area := p.pixels(left, top, right, bottom)
	if area.Dx() >= roomy && right < 1 {
		area.Max.X--
	}
	if area.Dy() >= roomy && bottom < 1 {
		area.Max.Y--
	}
	area.Max = image.Pt(max(area.Max.X, area.Min.X+1), max(area.Max.Y, area.Min.Y+1))
	draw.Draw(p.RGBA, area, image.NewUniform(fill), image.Point{}, draw.Over)
}

func (p painter) progress(job api.Job) {
	fill := theme.ColorNameDisabled
	switch job.State {
	case api.Running:
		fill = theme.ColorNamePrimary
	case api.Done:
		fill = theme.ColorNameSuccess
	case api.Failed:
		fill = theme.ColorNameError
	}
	p.box(0, 0, 1, 1, theme.Color(colorTrack))
	p.box(0, 0, job.Fraction, 1, theme.Color(fill))
}
