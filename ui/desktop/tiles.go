package desktop

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"zing/agent/api"
	"zing/ui/wording"
)

// tileGrid shows tasks a batch at a time.
type tileGrid struct {
	content *fyne.Container
	tasks   []api.Task
	tiles   []*tile
	batch   int
	fill    fyne.ThemeColorName
	chosen  func(api.Task)
	// grown is called when the user has asked for a further batch.
	grown func()
	// scroll follows the focus.
	scroll *container.Scroll

	cells *fyne.Container
	more  *button
	none  *widget.Label
}

func newTileGrid(columns, batch int, fill fyne.ThemeColorName, chosen func(api.Task)) *tileGrid {
	g := &tileGrid{batch: batch, fill: fill, chosen: chosen, cells: container.NewGridWithColumns(columns), none: prose("No task matches. The Library may have one.")}
	g.more = newButton("", func() {
		g.extend()
		g.grown()
	})
	g.more.Hidden, g.none.Hidden = true, true
	g.content = column(6, g.cells, g.none, container.NewCenter(g.more))
	return g
}

func (g *tileGrid) show(tasks []api.Task) {
	g.tasks, g.tiles, g.cells.Objects = tasks, nil, nil
	g.extend()
}

func (g *tileGrid) extend() {
	for _, task := range g.tasks[len(g.tiles):min(len(g.tasks), len(g.tiles)+g.batch)] {
		t := newTile(task, g)
		g.tiles, g.cells.Objects = append(g.tiles, t), append(g.cells.Objects, inset(3, t))
	}
	left := len(g.tasks) - len(g.tiles)
	g.more.Text, g.more.Hidden, g.none.Hidden = fmt.Sprintf("Show more (%d left)", left), left == 0, len(g.tasks) > 0
}

func taskIcon(kind string) fyne.Resource {
	switch kind {
	case "video":
		return theme.MediaVideoIcon()
	case "image":
		return theme.MediaPhotoIcon()
	case "scene":
		return theme.ColorPaletteIcon()
	case "document":
		return theme.DocumentIcon()
	case "archive":
		return theme.StorageIcon()
	case "search":
		return theme.SearchIcon()
	}
	return theme.ComputerIcon()
}

// takes says which files a task is for.
func takes(task api.Task) string {
	const most = 3
	switch {
	case !task.Installed:
		return "Not installed"
	case len(task.Accepts) == 0:
		return "Any file"
	case len(task.Accepts) > most:
		return strings.ToUpper(strings.Join(task.Accepts[:most], ", ")) + " and more"
	}
	return strings.ToUpper(strings.Join(task.Accepts, ", "))
}

// tile is a task to click, to press or to drop files on.
type tile struct {
	panel
	task api.Task
	grid *tileGrid
}

func newTile(task api.Task, grid *tileGrid) *tile {
	name, about := title(task.Title), prose(wording.Printable(task.About))
	name.SizeName = theme.SizeNameSubHeadingText
	if about.Importance = widget.MediumImportance; !task.Installed {
		name.Importance, about.Importance, about.Text = widget.LowImportance, widget.LowImportance, wording.Printable(task.Presets[0].Install)
	}
	about.Truncation = fyne.TextTruncateEllipsis
	head := container.NewBorder(nil, nil, inset(6, badge(taskIcon(task.Icon), 44, task.Installed)), nil, column(-17, name, caption(takes(task))))
	t := &tile{task: task, grid: grid}
	t.content = inset(6, column(-6, head, container.NewStack(strut(190, 56), about)))
	t.paint(false)
	t.ExtendBaseWidget(t)
	return t
}

func (t *tile) paint(lit bool) {
	switch t.fill, t.edge = t.grid.fill, theme.ColorNameSeparator; {
	case lit:
		t.fill, t.edge = theme.ColorNameSelection, theme.ColorNamePrimary
	case !t.task.Installed:
		t.fill = theme.ColorNameBackground
	}
}

func (t *tile) light(lit bool) {
	t.paint(lit)
	t.Refresh()
}

func (t *tile) Tapped(*fyne.PointEvent) { t.grid.chosen(t.task) }
func (t *tile) Cursor() desktop.Cursor  { return desktop.PointerCursor }

// MouseIn also comes while files are dragged over the tile.
func (t *tile) MouseIn(*desktop.MouseEvent)    { t.light(true) }
func (t *tile) MouseMoved(*desktop.MouseEvent) {}
func (t *tile) MouseOut()                      { t.light(false) }
func (t *tile) FocusLost()                     { t.light(false) }
func (t *tile) TypedRune(rune)                 {}

// FocusGained scrolls the tile into view.
func (t *tile) FocusGained() {
	t.light(true)
	scroll, position := t.grid.scroll, fyne.CurrentApp().Driver().AbsolutePositionForObject
	top := position(t).Y - position(scroll).Y
	if by := min(top, max(0, top+t.Size().Height-scroll.Size().Height)); by != 0 {
		scroll.ScrollToOffset(scroll.Offset.AddXY(0, by))
	}
}

func (t *tile) TypedKey(event *fyne.KeyEvent) {
	if !passesEscape(t, event) && (event.Name == fyne.KeySpace || event.Name == fyne.KeyReturn) {
		t.Tapped(nil)
	}
}
