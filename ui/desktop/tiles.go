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

// tileGrid shows apps a batch at a time.
type tileGrid struct {
	content *fyne.Container
	apps    []api.App
	tiles   []*tile
	batch   int
	fill    fyne.ThemeColorName
	chosen  func(api.App)
	// grown is called when the user has asked for a further batch.
	grown func()

	cells *fyne.Container
	more  *widget.Button
	none  *widget.Label
}

func newTileGrid(columns, batch int, fill fyne.ThemeColorName, chosen func(api.App)) *tileGrid {
	g := &tileGrid{batch: batch, fill: fill, chosen: chosen, cells: container.NewGridWithColumns(columns), none: prose("No app matches. The Library may have one.")}
	g.more = widget.NewButton("", func() {
		g.extend()
		g.grown()
	})
	g.more.Hidden, g.none.Hidden = true, true
	g.content = column(6, g.cells, g.none, container.NewCenter(g.more))
	return g
}

func (g *tileGrid) show(apps []api.App) {
	g.apps, g.tiles, g.cells.Objects = apps, nil, nil
	g.extend()
}

func (g *tileGrid) extend() {
	for _, app := range g.apps[len(g.tiles):min(len(g.apps), len(g.tiles)+g.batch)] {
		t := newTile(app, g.fill, func() { g.chosen(app) })
		g.tiles, g.cells.Objects = append(g.tiles, t), append(g.cells.Objects, inset(3, t))
	}
	left := len(g.apps) - len(g.tiles)
	g.more.Text, g.more.Hidden, g.none.Hidden = fmt.Sprintf("Show more (%d left)", left), left == 0, len(g.apps) > 0
}

func appIcon(kind string) fyne.Resource {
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

// takes says which files an app is for.
func takes(app api.App) string {
	const most = 3
	switch {
	case !app.Installed:
		return "Not installed"
	case len(app.Accepts) == 0:
		return "Any file"
	case len(app.Accepts) > most:
		return strings.ToUpper(strings.Join(app.Accepts[:most], ", ")) + " and more"
	}
	return strings.ToUpper(strings.Join(app.Accepts, ", "))
}

// tile is an app to click, to press or to drop files on.
type tile struct {
	panel
	app    api.App
	chosen func()
}

func newTile(app api.App, fill fyne.ThemeColorName, chosen func()) *tile {
	name, about := title(app.Title), prose(wording.Printable(app.About))
	name.SizeName = theme.SizeNameSubHeadingText
	if about.Importance = widget.MediumImportance; !app.Installed {
		name.Importance, about.Importance, about.Text = widget.LowImportance, widget.LowImportance, wording.Printable(app.Install)
	}
	about.Truncation = fyne.TextTruncateEllipsis
	head := container.NewBorder(nil, nil, inset(6, badge(appIcon(app.Icon), 44, app.Installed)), nil, column(-17, name, caption(takes(app))))
	t := &tile{app: app, chosen: chosen}
	t.content = inset(6, column(-6, head, container.NewStack(strut(190, 56), about)))
	t.fill, t.edge = fill, theme.ColorNameSeparator
	if !app.Installed {
		t.fill = theme.ColorNameBackground
	}
	t.ExtendBaseWidget(t)
	return t
}

func (t *tile) outline(edge fyne.ThemeColorName) {
	t.edge = edge
	t.Refresh()
}

func (t *tile) Tapped(*fyne.PointEvent)        { t.chosen() }
func (t *tile) Cursor() desktop.Cursor         { return desktop.PointerCursor }
func (t *tile) MouseIn(*desktop.MouseEvent)    { t.FocusGained() }
func (t *tile) MouseMoved(*desktop.MouseEvent) {}
func (t *tile) MouseOut()                      { t.FocusLost() }
func (t *tile) FocusGained()                   { t.outline(theme.ColorNamePrimary) }
func (t *tile) FocusLost()                     { t.outline(theme.ColorNameSeparator) }
func (t *tile) TypedRune(rune)                 {}

func (t *tile) TypedKey(event *fyne.KeyEvent) {
	if event.Name == fyne.KeySpace || event.Name == fyne.KeyReturn {
		t.chosen()
	}
}
