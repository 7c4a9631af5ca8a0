package desktop

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"zing/agent/api"
	"zing/ui/wording"
)

// How many tiles are laid out at a time, on the page and in a sheet. Each costs some milliseconds.
const pageTiles, sheetTiles = 24, 8

// appsPage has a tile for each described app.
type appsPage struct {
	page
	shell  *shell
	apps   []api.App
	search *widget.Entry
	// searchBox is there once the apps are too many to take in.
	searchBox *fyne.Container
	grid      *tileGrid
	scroll    *container.Scroll
}

func newAppsPage(s *shell) *appsPage {
	p := &appsPage{shell: s, search: &widget.Entry{PlaceHolder: "Search", Scroll: fyne.ScrollHorizontalOnly}}
	p.search.OnChanged = func(string) { p.filter() }
	p.searchBox = container.NewStack(strut(180, 0), p.search)
	p.searchBox.Hide()
	p.grid = newTileGrid(3, pageTiles, colorCard, func(app api.App) { p.use(app, nil) })
	p.scroll = scrolling(p.grid.content)
	p.grid.grown = p.scroll.Refresh
	p.page = page{
		name: "Apps", icon: theme.GridIcon(), refresh: func() { poll(s, api.Apps, nil, keep(&p.apps, p.filter)) },
		content: framed("Apps", "Drop files or folders on an app, or anywhere to see which apps fit.", p.scroll,
			p.searchBox, widget.NewButtonWithIcon("Choose a file…", theme.FolderOpenIcon(), p.choose)),
	}
	return p
}

func (p *appsPage) filter() {
	wanted := strings.ToLower(strings.TrimSpace(p.search.Text))
	showIf(len(p.apps) > pageTiles || wanted != "", p.searchBox)
	p.grid.show(slices.DeleteFunc(slices.Clone(p.apps), func(app api.App) bool {
		words := slices.Concat([]string{app.Name, app.Title, app.About}, app.Accepts)
		return !strings.Contains(strings.ToLower(strings.Join(words, " ")), wanted)
	}))
	p.content.Refresh()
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
	for _, t := range p.grid.tiles {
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
		if apps = slices.DeleteFunc(apps, func(app api.App) bool { return app.Fitting == 0 }); len(apps) == 0 {
			s.tell("No app takes this", "There are no files to work on in "+namePaths(paths)+".")
			return
		}
		var sh *sheet
		// A card's own colour is the sheet's.
		grid := newTileGrid(2, sheetTiles, theme.ColorNameInputBackground, func(app api.App) {
			sh.close()
			p.use(app, paths)
		})
		grid.show(apps)
		sh = s.showSheet("Apps for "+namePaths(paths), grid.content, "Cancel")
		grid.grown = sh.fit
	})
}

func namePaths(paths []string) string {
	name := wording.Printable(filepath.Base(paths[0]))
	if len(paths) > 1 {
		return fmt.Sprintf("%s and %d more", name, len(paths)-1)
	}
	return name
}
