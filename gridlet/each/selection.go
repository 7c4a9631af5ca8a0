package each

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

const (
	// mostCommon and mostOwn bound the files that all tasks share, and those of one task.
	mostCommon, mostOwn = 200_000, 100_000
	// mostMentioned bounds the bytes that travel only because a script's text has their name.
	mostMentioned = 1 << 30
	// mostLinks is how many links Linux follows in one path.
	mostLinks = 40
)

// A selection is the files that a donor is given, and their stamps.
// Its names are staged, and lead through no link: a link travels as one, with its target.
type selection struct {
	folder  folder
	entries map[string]entry
	limit   int
	// common, if set, holds what the donor has already.
	common *selection
	// only, if set, holds the paths of all that matters in the folders.
	only map[string]bool
	// named are the names that were asked for, and programs the paths of those that the command starts.
	named, programs []string
	helpers         map[string]string
	// obstacle, if set, is why a donor can't be given all that the command would find.
	obstacle  string
	mentioned int64
}

type entry struct {
	// stamp is zero for a name that doesn't exist.
	stamp outputs.Stamp
	trust trust
	// link is a link's target, as spelled on a donor.
	link string
	// expanded means that all that the folder holds, or that the link leads to, was added.
	expanded bool
}

// A request is the way in which a name is added.
type request struct {
	trust trust
	// shallow leaves a folder empty.
	shallow bool
	// mentioned means that only a script's text has the name, so that nothing private may travel.
	mentioned bool
	links     int
}

func newSelection(where folder, limit int, common *selection) *selection {
	return &selection{folder: where, entries: map[string]entry{}, limit: limit, common: common}
}

func (s *selection) obstruct(format string, args ...any) {
	s.obstacle = cmp.Or(s.obstacle, fmt.Sprintf(format, args...))
}

func isRegular(path string) bool {
	stamp := outputs.Stat(path)
	return stamp.Exists() && stamp.Mode.IsRegular()
}

// add selects what a name leads to, and the folders and links on the way.
func (s *selection) add(name string, how request) {
	if how.links == 0 && !how.shallow {
		s.named = append(s.named, name)
	}
	for end := range len(name) {
		if name[end] != '/' {
			continue
		}
		step := name[:end]
		e, known := s.entries[step]
		if !known {
			e.stamp = outputs.Lstat(s.folder.locate(step))
		}
		switch {
		case e.stamp.Mode&fs.ModeSymlink != 0:
			s.entries[step] = e
			s.follow(step, name[end+1:], how)
			return
		case !e.stamp.Mode.IsDir():
			return
		}
		s.entries[step] = e
	}
	s.visit(name, how)
}

func (s *selection) visit(name string, how request) {
	e, known := s.entries[name]
	if e.expanded && e.trust >= how.trust {
		return
	}
	full := s.folder.locate(name)
	if !known {
		e.stamp = outputs.Lstat(full)
	}
	mode, shared := e.stamp.Mode, entry{}
	if s.common != nil {
		// A common folder is as it was when the job began, so one that tasks fill is not sent again and again.
		var isCommon bool
		if shared, isCommon = s.common.entries[name]; isCommon && mode.IsDir() && how.trust < owned && (shared.expanded || !shared.stamp.Exists()) {
			how.shallow = true
		}
	}
	if how.mentioned && e.stamp.Exists() && !shared.stamp.Exists() && !e.expanded && !how.shallow {
		if s.mentioned += e.stamp.Size; isHidden(name) || mode&0o044 == 0 || strings.HasPrefix(name, markPrefix) || s.mentioned > mostMentioned {
			s.obstruct("the script names %q, which is private or large and so travels only by --with", unstaged(name))
			return
		}
	}
	if len(s.entries) >= s.limit {
		s.obstruct("it names more than the limit of %d files; name fewer, or pack them in an archive", s.limit)
		return
	}
	e.trust, e.expanded = max(e.trust, how.trust), e.expanded || !how.shallow
	if name != "." {
		s.entries[name] = e
	}
	switch {
	case !e.stamp.Exists():
	case mode&fs.ModeSymlink != 0:
		s.follow(name, "", how)
	case mode.IsRegular():
		if file, err := os.Open(full); err != nil {
			s.obstruct("%q can't be read", unstaged(name))
		} else {
			file.Close()
		}
	case !mode.IsDir():
		s.obstruct("%q is a pipe, a socket or a device", unstaged(name))
	case !how.shallow:
		children, err := os.ReadDir(full)
		if err != nil {
			s.obstruct("%q can't be read", unstaged(name))
		}
		for _, child := range children {
			if strings.Contains(child.Name(), markPrefix) {
				s.obstruct("the name of %q is one that Zing uses", child.Name())
			} else if s.obstacle == "" && (s.only == nil || s.only[filepath.Join(full, child.Name())]) {
				s.visit(path.Join(name, child.Name()), how)
			}
		}
	}
}

// follow adds a link's target, or what lies at rest below it.
func (s *selection) follow(name, rest string, how request) {
	target, err := os.Readlink(s.folder.locate(name))
	typed := target
	if !filepath.IsAbs(target) {
		typed = path.Join(unstaged(path.Dir(name)+"/"), filepath.ToSlash(target))
	}
	to := staged(typed)
	full := s.folder.path(path.Join(filepath.ToSlash(typed), rest))
	climbsLater := strings.Contains(strings.TrimLeft(filepath.ToSlash(target), "./")+"/", "/../")
	if how.links++; err != nil || how.links > mostLinks || climbsLater || within(string(s.folder), full) || !within(full, string(s.folder)) && isSystem(full) {
		s.obstruct("the link %q leads where a peer can't follow", unstaged(name))
		return
	}
	e := s.entries[name]
	if e.link = filepath.ToSlash(target); filepath.IsAbs(target) || path.Join(path.Dir(name), e.link) != to {
		e.link = strings.Repeat("../", strings.Count(name, "/")) + to
	}
	s.entries[name] = e
	s.add(path.Join(to, rest), how)
}

func isHidden(name string) bool { return name != "." && strings.Contains("/"+name, "/.") }

// settle lets the clock pass the newest change, so that any further one shows in a stamp.
func (s *selection) settle() {
	var newest outputs.Stamp
	for _, e := range s.entries {
		if !e.stamp.Mode.IsDir() && e.stamp.Changed > newest.Changed {
			newest = e.stamp
		}
	}
	newest.Settle()
}

// names lists the entries, each folder before what it holds.
func (s *selection) names() []string { return slices.Sorted(maps.Keys(s.entries)) }

// input is how an entry travels with a task.
func (s *selection) input(name string) gridlet.Input {
	e := s.entries[name]
	input := gridlet.Input{Name: name, Mode: e.stamp.Mode & (fs.ModeType | fs.ModePerm), ModTime: time.Unix(0, e.stamp.Modified)}
	switch {
	case e.stamp.Mode.IsDir():
	case e.link != "":
		input.Write = func(w io.Writer) error {
			_, err := io.WriteString(w, e.link)
			return err
		}
	default:
		input.Write = func(w io.Writer) error {
			err := gridlet.CopyFile(w, s.folder.locate(name))
			if err != nil && outputs.Lstat(s.folder.locate(name)) != e.stamp {
				return nil // The result will be void.
			}
			return err
		}
	}
	return input
}
