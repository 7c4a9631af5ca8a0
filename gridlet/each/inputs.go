package each

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// This file guesses, from a command's words, which files a donor needs.

const (
	// A few small common files travel with each task, which is cheaper than a fetch, and always up to date.
	mostSmall, smallSize = 8, 32 << 10
	// anyValue stands for the values while the common files are found.
	anyValue = "\x01"
)

// common is what every task gets, as it was when the job began.
type common struct {
	*selection
	// shared holds the files that move once to each donor.
	shared map[string]bool
	// marked are the entries that are spelled from outside the folder.
	marked map[string]entry
	// small are the other files, and skeleton the folders and links.
	small, skeleton []string
}

func (b *Bag) selectCommon(commands ...*command) *common {
	c := &common{selection: newSelection(b.folder, mostCommon, nil), shared: map[string]bool{}, marked: map[string]entry{}}
	for _, name := range b.spec.Common.Words() {
		c.add(strings.TrimSuffix(name, "/"), request{trust: given})
	}
	for _, command := range commands {
		if !b.spec.Once {
			values := slices.Repeat([]string{anyValue}, max(len(b.spec.Sources), len(b.spec.Columns.Words()), min(b.spec.Group, 16), 1))
			t := command.complete(command.tasks.fill(-1, row{values: values}, b.folder))
			t.own, t.crossed = nil, nil
			b.addNamed(c.selection, t)
		}
	}
	c.settle()
	for _, name := range c.names() {
		if strings.HasPrefix(name, markPrefix) {
			c.marked[name] = c.entries[name]
		}
		switch stamp := c.entries[name].stamp; {
		case !stamp.Exists():
		case !stamp.Mode.IsRegular():
			c.skeleton = append(c.skeleton, name)
		case stamp.Size <= smallSize && len(c.small) < mostSmall && slices.Contains(c.named, name):
			c.small = append(c.small, name)
		default:
			c.shared[name] = true
		}
	}
	return c
}

// share lists the shared files, with one in scratch that holds their modes and dates.
func (c *common) share(scratch string) (files []gridlet.Shared, err error) {
	var attributes []gridlet.Attributes
	for _, name := range c.names() {
		if stamp := c.entries[name].stamp; c.shared[name] {
			files = append(files, gridlet.Shared{Name: name, Path: c.folder.locate(name)})
			attributes = append(attributes, gridlet.Attributes{Name: []byte(name), Mode: stamp.Mode.Perm(), Modified: stamp.Modified})
		}
	}
	if len(files) == 0 || scratch == "" {
		return files, nil
	}
	data, err := cbor.Marshal(attributes)
	if err != nil {
		return nil, err
	}
	list := gridlet.Shared{Name: gridlet.AttributesName, Path: filepath.Join(scratch, gridlet.AttributesName)}
	return append(files, list), os.WriteFile(list.Path, data, 0o600)
}

// selectFiles finds what one task needs beside the shared files.
func (b *Bag) selectFiles(t *task) *selection { return b.selectAmong(t, nil) }

// selectAmong passes over all else in the folders that it names, unless only is nil.
func (b *Bag) selectAmong(t *task, only map[string]bool) *selection {
	s := newSelection(b.folder, mostOwn-min(len(b.common.skeleton), mostOwn), b.common.selection)
	s.obstacle, s.only = t.obstacle, only
	for _, name := range b.common.small {
		s.add(name, request{trust: given})
	}
	for name, how := range b.learnt.requests(t) {
		s.add(name, how)
	}
	b.addNamed(s, t)
	return s
}

// selectNames lists the names that a task's words and script refer to.
func (b *Bag) selectNames(t *task) []string {
	s := newSelection(b.folder, 0, b.common.selection)
	b.addNamed(s, t)
	return s.named
}

func (b *Bag) addNamed(s *selection, t *task) {
	for _, name := range t.own {
		s.add(name, request{trust: owned})
	}
	for _, name := range t.common {
		s.add(name, request{trust: spelled})
	}
	for _, name := range t.crossed {
		if s.add(name, request{shallow: true}); s.entries[name].link != "" {
			s.obstruct("a path goes up from the link %q", unstaged(name))
		}
	}
	s.programs = append(s.programs, t.program.path)
	if t.program.script != nil {
		s.programs = append(s.programs, t.program.script.path)
	}
	defer b.checkVariables(s)
	code := readScript(t.argv, b.folder)
	for _, name := range code.variables {
		if _, set := b.variables[name]; set && !travels(name) && !slices.Contains([]string{"PATH", "TMPDIR", "_"}, name) {
			s.obstruct("the script uses $%s, which doesn't travel; pass its value as a word", name)
		}
	}
	for _, m := range code.mentions {
		if !strings.Contains(m.text, anyValue) || !m.glob {
			b.addMention(s, t, m, code.shell)
		}
	}
	if slices.Contains(wrappers, t.argv[0]) {
		for _, text := range t.argv[1:] {
			b.addHelper(s, text)
		}
	}
}

func (b *Bag) addMention(s *selection, t *task, m mention, shell bool) {
	text := m.text
	if rest, ok := strings.CutPrefix(text, "~/"); ok && shell {
		text = path.Join(b.variables["HOME"], rest)
	}
	if start, _, varies := strings.Cut(text, anyValue); varies || m.partial {
		text, m.partial = start, true
	}
	if m.partial || m.glob {
		if end := strings.IndexAny(text+"*", "*?"); strings.Contains(text[:end], "/") {
			b.addPath(s, path.Dir(text[:end]), request{shallow: true})
		}
	}
	how := request{trust: spelled, mentioned: !m.fromArgument}
	if b.spec.Once || m.fromArgument && t.index >= 0 && t.holdsValue(text) {
		how.trust = owned
	}
	switch {
	case m.partial, text == "*":
	case m.glob:
		how.mentioned = true
		matches, _ := fs.Glob(os.DirFS(string(b.folder)), path.Clean(text)) // A malformed pattern is only a name.
		for _, name := range matches {
			if !isHidden(name) || isHidden(text) {
				s.add(name, how)
			}
		}
	default:
		if m.command && !hasFolder(text) {
			b.addHelper(s, text)
		}
		if !m.command || hasFolder(text) || !slices.Contains(keywords, text) && !slices.Contains(builtins, text) && s.helpers[text] == "" {
			b.addPath(s, text, how)
		}
	}
}

// addPath adds a path as a script spells it. Only the command's words are respelled, so a donor can't reach one outside the folder.
func (b *Bag) addPath(s *selection, text string, how request) {
	if !b.folder.names(text) {
		return
	}
	if filepath.IsLocal(text) {
		s.add(path.Clean(text), how)
	} else if full := b.folder.path(text); outputs.Lstat(full).Exists() || !slices.Contains([]string{"/", "/tmp", "/var/tmp"}, path.Dir(full)) {
		s.obstruct("the script names %q, which is outside this folder; pass it as a word of the command", text)
	}
}

// addHelper has donors show the same version of a program that the command may start.
func (b *Bag) addHelper(s *selection, name string) {
	if hasFolder(name) || name == "" || strings.HasPrefix(name, "-") || slices.Contains(builtins, name) {
		return
	}
	if e, found := b.path.helper(name); found {
		if s.helpers == nil {
			s.helpers = map[string]string{}
		}
		s.helpers[name], s.programs = e.fingerprint, append(s.programs, e.path)
		if hasOwnInstallation(e.path) {
			s.obstruct("%s has an installation of its own, which peers lack", name)
		}
	}
}

// builtins are the programs that every shell has within itself.
var builtins = []string{"[", "test", "echo", "printf", "true", "false", "kill", "pwd"}

// travels tells the variables that change what ordinary programs print, and hold no secret.
func travels(variable string) bool {
	return variable == "LANG" || variable == "TZ" || strings.HasPrefix(variable, "LC_")
}

// inputs lists what travels with a task, and its size.
func (b *Bag) inputs(s *selection) (inputs []gridlet.Input, size int64) {
	for _, name := range b.common.skeleton {
		if !s.entries[name].stamp.Exists() {
			inputs = append(inputs, b.common.input(name))
		}
	}
	for _, name := range s.names() {
		e, was := s.entries[name], b.common.entries[name].stamp
		switch {
		case was.Exists() && !slices.Contains(b.common.small, name) && (!e.stamp.Exists() || e.stamp.Mode.Type() != was.Mode.Type()):
			s.obstruct("%q was removed or replaced after the job began", unstaged(name))
		case !e.stamp.Exists():
		case b.common.shared[name] && e.stamp == was && (e.trust < owned || b.spec.Once && !b.learnt.isRerun(0)):
		default:
			inputs = append(inputs, s.input(name))
			if !e.stamp.Mode.IsDir() {
				size += e.stamp.Size
			}
		}
	}
	slices.SortFunc(inputs, func(a, b gridlet.Input) int { return cmp.Compare(a.Name, b.Name) })
	return inputs, size
}
