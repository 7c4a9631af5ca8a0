package flow

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Listings holds the sorted names in the folders that a step listed.
type Listings map[string][]string

func (l Listings) add(in Folder, dir string) {
	if _, known := l[dir]; !known {
		l[dir] = in.namesIn(dir)
	}
}

func (f Folder) namesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(f.path(dir)) // What can't be listed here can't be by the step either.
	for _, entry := range entries {
		if name := entry.Name(); name != "__pycache__" && !strings.HasPrefix(name, ".zing-") && !strings.HasPrefix(name, "zing-kept-") {
			names = append(names, name)
		}
	}
	return names
}

// listingsHold reports whether those folders have gained and lost no name that matters.
func (m Memo) listingsHold(in Folder, code string, ignored func(name string) bool) bool {
	for dir, was := range m.Listed {
		matters := func(string) bool { return true }
		if dir == "." {
			matters = m.likeItsOwn(code)
		}
		lacks := func(names []string) func(string) bool {
			return func(base string) bool {
				name := filepath.Join(dir, base)
				_, found := slices.BinarySearch(names, base)
				return !found && !m.made(name) && !ignored(name) && !ignored(name+"/") && matters(base)
			}
		}
		if now := in.namesIn(dir); slices.ContainsFunc(now, lacks(was)) || slices.ContainsFunc(was, lacks(now)) {
			return false
		}
	}
	return true
}

func (m Memo) made(name string) bool { return m.Wrote[name].Exists() || m.Wrote[name+"/"].Exists() }

// likeItsOwn tells the names in the flow's own folder that a step may have been looking for. Interpreters and make
// list that folder whatever they do, and notes and logs are saved there. So if the step read anything there,
// only the endings count that such a file has or that its code spells.
func (m Memo) likeItsOwn(code string) func(base string) bool {
	endings := map[string]bool{}
	for _, files := range []Stamps{m.Read, m.Found} {
		for name := range files {
			if filepath.Dir(name) == "." {
				endings[filepath.Ext(name)] = true
			}
		}
	}
	return func(base string) bool {
		ending := filepath.Ext(base)
		return base[0] != '.' && (len(endings) == 0 || endings[ending] || ending != "" && strings.Contains(code, ending))
	}
}
