package descriptors

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// ErrNotFound means that no descriptor answers to a name, a program or an extension.
var ErrNotFound = errors.New("no descriptor")

//go:embed library
var shippedFiles embed.FS

var shipped = sync.OnceValue(func() []*Source {
	// Neither call can fail on embedded files.
	names, _ := fs.Glob(shippedFiles, "library/*/*")
	var sources []*Source
	for _, name := range names {
		if readerFor(name) != nil {
			data, _ := shippedFiles.ReadFile(name)
			source := NewSource(path.Base(name), data)
			source.Shipped, source.shippedKind = true, Kind(strings.TrimSuffix(path.Base(path.Dir(name)), "s"))
			sources = append(sources, source.WithScripts(func(script string) ([]byte, error) {
				return shippedFiles.ReadFile(path.Join(path.Dir(name), script))
			}))
		}
	}
	return sources
})

// Library is the shipped descriptors and the user's own. It is safe for concurrent use.
// The descriptors that it returns are shared, and must not be changed.
//
// A user's descriptor takes the place of a shipped one only if it says "override: true".
// Without that, a name, program or extension that both claim is an error.
type Library struct {
	folder *folder
	// owned lists the user's own descriptors, in a slice that the caller may change.
	owned func() []*Source
}

// NewLibrary reads nothing yet. Each lookup sees the files then in dir, which need not exist.
// With an empty dir there are only the shipped descriptors.
func NewLibrary(dir string) *Library {
	f := &folder{dir: dir}
	return &Library{folder: f, owned: f.sources}
}

// With returns the library as it would be with one more file in the user's folder, in place of its namesake.
func (l *Library) With(draft *Source) *Library {
	return &Library{folder: l.folder, owned: func() []*Source {
		return append(slices.DeleteFunc(l.owned(), draft.isNamesake), draft)
	}}
}

// Snapshot is the content of the user's descriptors and their scripts at one moment, by file name.
type Snapshot map[string][]byte

// Snapshot takes what At needs.
func (l *Library) Snapshot() Snapshot {
	snapshot := Snapshot{}
	for _, source := range l.owned() {
		snapshot[filepath.Base(source.File)] = source.data
		for _, script := range source.Scripts() {
			snapshot[script.Name] = script.Value
		}
	}
	return snapshot
}

// At returns the library as it was, whatever has been installed, edited or removed since.
func (l *Library) At(snapshot Snapshot) *Library {
	var sources []*Source
	var files Named[[]byte]
	for _, name := range slices.Sorted(maps.Keys(snapshot)) {
		files = append(files, Entry[[]byte]{name, snapshot[name]})
	}
	for _, file := range files {
		if IsFileName(file.Name) {
			sources = append(sources, l.folder.recall(file.Name, file.Value, ScriptsFrom(files)))
		}
	}
	return l.holding(sources)
}

// Now returns the library as it is, for a series of lookups that need not each read the folder.
func (l *Library) Now() *Library { return l.holding(l.owned()) }

func (l *Library) holding(sources []*Source) *Library {
	return &Library{folder: l.folder, owned: func() []*Source { return slices.Clone(sources) }}
}

// App finds an app by its descriptor's name.
func (l *Library) App(name string) (*App, error) { return appOf(l.Find(KindApp, name)) }

// AppFor finds the app that describes a program, given by its bare name.
func (l *Library) AppFor(program string) (*App, error) { return appOf(l.SourceFor(program)) }

// SourceFor returns the file behind AppFor.
func (l *Library) SourceFor(program string) (*Source, error) {
	return l.find(KindApp, program, func(h heading) bool { return slices.Contains(h.Handles, program) })
}

// Format finds a format by its descriptor's name.
func (l *Library) Format(name string) (*Format, error) { return formatOf(l.Find(KindFormat, name)) }

// FormatFor finds a format by the extension of a file's name, in any letter case.
func (l *Library) FormatFor(file string) (*Format, error) {
	extension := plainExtension(filepath.Ext(file))
	return formatOf(l.find(KindFormat, filepath.Base(file), func(h heading) bool { return slices.Contains(h.Handles, extension) }))
}

// Find returns the file behind the descriptor of the given name.
func (l *Library) Find(kind Kind, name string) (*Source, error) {
	return l.find(kind, name, func(h heading) bool { return h.Name == name })
}

// Sources lists every descriptor file, broken ones too: the shipped ones, then the user's.
func (l *Library) Sources() []*Source { return slices.Concat(shipped(), l.owned()) }

// Apps lists the apps that load and are in force.
func (l *Library) Apps() []*App {
	var apps []*App
	l = l.Now()
	sources := slices.DeleteFunc(l.Sources(), func(source *Source) bool { return source.Kind() != KindApp })
	var loading sync.WaitGroup
	for _, source := range sources {
		loading.Go(func() { _, _ = source.Load() }) // It is remembered.
	}
	loading.Wait()
	for _, source := range sources {
		if app, err := l.App(source.Name()); err == nil && !slices.Contains(apps, app) {
			apps = append(apps, app)
		}
	}
	return apps
}

func (l *Library) find(kind Kind, wanted string, matches func(heading) bool) (*Source, error) {
	var own *Source
	owned := l.owned()
	for _, source := range owned {
		h := source.heading()
		// A file too broken to say what it describes is judged by its name.
		if h.Kind == kind && matches(h) || h.Kind == "" && h.Name == wanted {
			if own != nil {
				return nil, fmt.Errorf("both %s and %s describe %s; remove one", own.File, source.File, wanted)
			}
			own = source
		}
	}
	if own != nil {
		return own, own.checkClaims()
	}
	// An override stands for the whole of its namesake, not only for what both claim.
	if source := findShipped(kind, wanted, matches); source != nil && !slices.ContainsFunc(owned, source.isReplacedBy) {
		return source, nil
	}
	return nil, fmt.Errorf("%w for the %s %q", ErrNotFound, kind, wanted)
}

// findShipped first reads the files that mention what is wanted, so that a lookup seldom parses two.
func findShipped(kind Kind, wanted string, matches func(heading) bool) *Source {
	word := wanted
	if extension := filepath.Ext(wanted); kind == KindFormat && extension != "" {
		word = plainExtension(extension)
	}
	for _, byName := range []bool{true, false} {
		for _, source := range shipped() {
			if source.shippedKind == kind && (source.stem() == word) == byName && source.mentions(word) && matches(source.heading()) {
				return source
			}
		}
	}
	return nil
}

func appOf(source *Source, err error) (*App, error) {
	descriptor, err := load(source, err)
	return descriptor.App, err
}

func formatOf(source *Source, err error) (*Format, error) {
	descriptor, err := load(source, err)
	return descriptor.Format, err
}

func load(source *Source, err error) (Descriptor, error) {
	if err != nil {
		return Descriptor{}, err
	}
	descriptor, err := source.Load()
	if err != nil {
		return Descriptor{}, err
	}
	return *descriptor, nil
}
