package desktop

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"zing/agent/api"
	"zing/ui/wording"
)

// appsPage has a tile for each described app.
type appsPage struct {
	page
	shell  *shell
	apps   []api.App
	tiles  []*tile
	grid   *fyne.Container
	scroll *container.Scroll
}

func newAppsPage(s *shell) *appsPage {
	p := &appsPage{shell: s, grid: container.NewGridWithColumns(3)}
	p.scroll = scrolling(p.grid)
	p.page = page{
		name: "Apps", icon: theme.GridIcon(), refresh: func() { poll(s, api.Apps, nil, p.show) },
		content: framed("Apps", "Drop files or folders on an app, or anywhere to see which apps fit.", p.scroll,
			widget.NewButtonWithIcon("Choose a file…", theme.FolderOpenIcon(), p.choose)),
	}
	return p
}

func (p *appsPage) show(apps []api.App) {
	if reflect.DeepEqual(apps, p.apps) {
		return
	}
	p.apps, p.tiles, p.grid.Objects = apps, nil, nil
	for _, app := range apps {
		t := newTile(app, func() { p.use(app, nil) })
		p.tiles, p.grid.Objects = append(p.tiles, t), append(p.grid.Objects, inset(3, t))
	}
	p.scroll.Refresh()
}

// tileAt returns the tile that is seen at a point of the window, or nil.
func (p *appsPage) tileAt(at fyne.Position) *tile {
	s := p.shell
	covers := func(object fyne.CanvasObject) bool {
		offset := at.Subtract(s.app.Driver().AbsolutePositionForObject(object))
		return offset.X >= 0 && offset.Y >= 0 && offset.X < object.Size().Width && offset.Y < object.Size().Height
	}
	if s.current != &p.page || s.sheet != nil || s.window.Content() != s.frame || !covers(p.scroll) {
		return nil
	}
	for _, t := range p.tiles {
		if covers(t) {
			return t
		}
	}
	return nil
}

func (p *appsPage) choose() { p.shell.chooseFile(func(path string) { p.suggest([]string{path}) }) }

func (p *appsPage) use(app api.App, paths []string) {
	if app.Installed {
		showForm(p.shell, app, paths)
	} else {
		p.shell.tell(app.Title+" is not installed", wording.Printable(app.Install)+" Zing finds it by itself.")
	}
}

// suggest offers the apps that take some of the files.
func (p *appsPage) suggest(paths []string) {
	s := p.shell
	if len(paths) == 0 || !s.connected {
		s.early = append(s.early, paths...)
		return
	}
	act(s, api.Apps, paths, func(apps []api.App) {
		var sh *sheet
		grid := container.NewGridWithColumns(2)
		for _, app := range apps {
			if app.Fitting > 0 {
				t := newTile(app, func() {
					sh.close()
					p.use(app, paths)
				})
				t.fill = theme.ColorNameInputBackground // A card's own colour is the sheet's.
				grid.Objects = append(grid.Objects, inset(2, t))
			}
		}
		if len(grid.Objects) == 0 {
			s.tell("No app takes this", "There are no files to work on in "+namePaths(paths)+".")
			return
		}
		sh = s.showSheet("Apps for "+namePaths(paths), grid, "Cancel")
	})
}

func namePaths(paths []string) string {
	name := wording.Printable(filepath.Base(paths[0]))
	if len(paths) > 1 {
		return fmt.Sprintf("%s and %d more", name, len(paths)-1)
	}
	return name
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

func newTile(app api.App, chosen func()) *tile {
	name, about := title(app.Title), prose(wording.Printable(app.About))
	name.SizeName = theme.SizeNameSubHeadingText
	if about.Importance = widget.MediumImportance; !app.Installed {
		name.Importance, about.Importance, about.Text = widget.LowImportance, widget.LowImportance, wording.Printable(app.Install)
	}
	about.Truncation = fyne.TextTruncateEllipsis
	head := container.NewBorder(nil, nil, inset(6, badge(appIcon(app.Icon), 44, app.Installed)), nil, column(-17, name, caption(takes(app))))
	t := &tile{app: app, chosen: chosen}
	t.content = inset(6, column(-6, head, container.NewStack(strut(190, 56), about)))
	t.fill, t.edge = colorCard, theme.ColorNameSeparator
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
