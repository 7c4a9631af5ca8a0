package desktop

import (
	"fmt"
	"image"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"zing/agent/owner"
)

const (
	hoursPerDay, daysPerWeek = 24, 7
	// The room for the names of days and hours, and the height of a day.
	weekLeft, weekTop, dayHeight = 36, 18, 20
)

// weekGrid edits the hours of a week, by pointer or by arrows and space. A cell is X an hour and Y a day.
type weekGrid struct {
	widget.BaseWidget
	week, saved owner.Week
	// save reports whether it took the week.
	save   func(owner.Week) bool
	cursor image.Point
	// dragging means that the cursor is where a drag began.
	focused, dragging bool
}

func newWeekGrid(week owner.Week, save func(owner.Week) bool) *weekGrid {
	g := &weekGrid{week: week, saved: week, save: save}
	g.ExtendBaseWidget(g)
	return g
}

func (g *weekGrid) cellAt(at fyne.Position) image.Point {
	hour, day := (at.X-weekLeft)*hoursPerDay/(g.Size().Width-weekLeft), (at.Y-weekTop)/dayHeight
	return image.Pt(min(max(int(hour), 0), hoursPerDay-1), min(max(int(day), 0), daysPerWeek-1))
}

// sweep gives the cells from the cursor to another the opposite of the cursor's saved state.
func (g *weekGrid) sweep(to image.Point) {
	area := image.Rectangle{Min: g.cursor, Max: to}.Canon()
	g.week = g.saved
	for day := area.Min.Y; day <= area.Max.Y; day++ {
		for hour := area.Min.X; hour <= area.Max.X; hour++ {
			g.week[day][hour] = !g.saved[g.cursor.Y][g.cursor.X]
		}
	}
	g.Refresh()
}

func (g *weekGrid) Tapped(event *fyne.PointEvent) {
	g.cursor = g.cellAt(event.Position)
	g.TypedRune(' ')
}

func (g *weekGrid) Dragged(event *fyne.DragEvent) {
	if !g.dragging {
		g.dragging, g.cursor = true, g.cellAt(event.Position.Subtract(event.Dragged))
	}
	g.sweep(g.cellAt(event.Position))
}

func (g *weekGrid) DragEnd() {
	if g.dragging = false; g.save(g.week) {
		g.saved = g.week
	}
	g.week = g.saved
	g.Refresh()
}

func (g *weekGrid) TypedRune(r rune) {
	if r == ' ' {
		g.sweep(g.cursor)
		g.DragEnd()
	}
}

func (g *weekGrid) TypedKey(event *fyne.KeyEvent) {
	step := map[fyne.KeyName]image.Point{fyne.KeyLeft: {X: -1}, fyne.KeyRight: {X: 1}, fyne.KeyUp: {Y: -1}, fyne.KeyDown: {Y: 1}}[event.Name]
	g.cursor = g.cursor.Add(step).Mod(image.Rect(0, 0, hoursPerDay, daysPerWeek))
	g.Refresh()
}

func (g *weekGrid) FocusGained() { g.focus(true) }
func (g *weekGrid) FocusLost()   { g.focus(false) }

func (g *weekGrid) focus(focused bool) {
	g.focused = focused
	g.Refresh()
}

func (g *weekGrid) CreateRenderer() fyne.WidgetRenderer {
	r := &weekRenderer{grid: g}
	all := container.NewWithoutLayout()
	for i := range r.cells {
		r.cells[i] = &canvas.Rectangle{CornerRadius: 3}
		all.Add(r.cells[i])
	}
	for i := range r.names {
		r.names[i] = &canvas.Text{Text: fmt.Sprintf("%02d:00", (i-daysPerWeek)*hourStep), TextSize: theme.CaptionTextSize()}
		if i < daysPerWeek {
			r.names[i].Text = time.Weekday((i + 1) % daysPerWeek).String()[:3]
		}
		all.Add(r.names[i])
	}
	r.WidgetRenderer = widget.NewSimpleRenderer(all)
	r.Refresh()
	return r
}

// hourStep is the hours from one that is named to the next.
const hourStep = 3

type weekRenderer struct {
	fyne.WidgetRenderer
	grid  *weekGrid
	cells [daysPerWeek * hoursPerDay]*canvas.Rectangle
	// names holds the days, then the hours.
	names [daysPerWeek + hoursPerDay/hourStep]*canvas.Text
}

func (r *weekRenderer) MinSize() fyne.Size {
	return fyne.NewSize(weekLeft+hoursPerDay*14, weekTop+daysPerWeek*dayHeight)
}

func (r *weekRenderer) Layout(size fyne.Size) {
	r.WidgetRenderer.Layout(size)
	width := (size.Width - weekLeft) / hoursPerDay
	for i, cell := range r.cells {
		cell.Move(fyne.NewPos(weekLeft+float32(i%hoursPerDay)*width, weekTop+float32(i/hoursPerDay)*dayHeight))
		cell.Resize(fyne.NewSize(width-2, dayHeight-2))
	}
	for i, name := range r.names {
		if name.Resize(name.MinSize()); i < daysPerWeek {
			name.Move(fyne.NewPos(0, weekTop+float32(i)*dayHeight))
		} else {
			name.Move(fyne.NewPos(weekLeft+float32((i-daysPerWeek)*hourStep)*width, 0))
		}
	}
}

func (r *weekRenderer) Refresh() {
	for i, cell := range r.cells {
		at := image.Pt(i%hoursPerDay, i/hoursPerDay)
		cell.FillColor, cell.StrokeColor, cell.StrokeWidth = theme.Color(colorTrack), theme.Color(theme.ColorNameForeground), 0
		if r.grid.week[at.Y][at.X] {
			cell.FillColor = faded(theme.Color(theme.ColorNamePrimary), 0xb8)
		}
		if r.grid.focused && at == r.grid.cursor {
			cell.StrokeWidth = 2
		}
	}
	for _, name := range r.names {
		name.Color = theme.Color(theme.ColorNameDisabled)
	}
	r.WidgetRenderer.Refresh()
}
