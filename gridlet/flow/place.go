package flow

import (
	"cmp"
	"path/filepath"
)

// CommonPlace is the only file, or the deepest folder that holds them all. It is empty if there are none.
func (f Folder) CommonPlace(names []string) (place string) {
	for _, name := range names {
		path := f.Path(name)
		for place = cmp.Or(place, path); place != filepath.Dir(place); place = filepath.Dir(place) {
			if below, err := filepath.Rel(place, path); err == nil && filepath.IsLocal(below) {
				break
			}
		}
	}
	return place
}

// Path makes a name absolute.
func (f Folder) Path(name string) string { return f.path(name) }
