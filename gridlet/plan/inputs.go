package plan

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors"
	"zing/gridlet"
)

// maxShared bounds the shared files of one job.
const maxShared = 100_000

func (p *planner) readFiles() []string {
	return p.line.Files(descriptors.RoleInput, descriptors.RoleSide)
}

func (p *planner) checkInputs() *obstacle {
	sides := p.line.Files(descriptors.RoleSide)
	for _, typed := range p.readFiles() {
		info := p.user.stat(typed)
		switch {
		case typed == "-":
			return whole("the input comes from standard input")
		case info == nil && p.isLeftToDriver(typed):
			continue
		case info == nil && strings.ContainsAny(typed, ":%[*?@"):
			return whole("%q is not a plain file", typed)
		case info == nil:
			return failing("%q does not exist", typed)
		case !info.Mode().IsRegular() && (!info.IsDir() || !slices.Contains(sides, typed)):
			return whole("%q is not a plain file", typed)
		}
		if real, _ := filepath.EvalSymlinks(p.user.path(typed)); isPerProcess(p.user.path(typed)) || isPerProcess(real) {
			return whole("%q is not a plain file", typed)
		}
		file, err := os.Open(p.user.path(typed))
		if err != nil {
			return failing("%q can't be read", typed)
		}
		file.Close()
	}
	return nil
}

// isPerProcess tells a name such as /dev/stdin, which means one thing to the command and another to the agent.
func isPerProcess(name string) bool {
	name = filepath.Clean(name)
	return strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/shm/")
}

// uncutFiles lists the files of the command line that a piece reads whole.
func (p *planner) uncutFiles(cut []string) []string {
	skip := map[string]bool{}
	for _, typed := range cut {
		skip[typed] = true
	}
	for _, typed := range p.line.Files(descriptors.RoleSide) {
		delete(skip, typed)
	}
	return slices.DeleteFunc(p.readFiles(), func(typed string) bool { return skip[typed] })
}

// sharedFiles lists what every piece reads: the files on the command line but those in cut, then the descriptor's own,
// whose names it adds to names.
func (p *planner) sharedFiles(cut []string, names *aliases) ([]gridlet.Shared, error) {
	set := sharedSet{paths: map[string]string{}}
	for _, typed := range p.uncutFiles(cut) {
		if err := set.add(path.Clean(p.stagedNames[namedFile{typed: typed}]), p.user.path(typed), 0); err != nil {
			return nil, err
		}
	}
	for _, group := range p.app.Shared {
		files, err := group.Files.Strings(p.scope)
		if err != nil {
			return nil, err
		}
		scope := p.scope.With(nil)
		for _, scope["file"] = range files {
			name, errName := cmp.Or(group.As, "{base(file)}").Expand(scope)
			source, errSource := cmp.Or(group.At, "{file}").Expand(scope)
			if err := errors.Join(errName, errSource); err != nil {
				return nil, err
			}
			if err := set.add(path.Clean(name), p.user.path(source), 0); err != nil {
				return nil, err
			}
			if !strings.HasSuffix("/"+source, "/"+name) {
				names.add(name, source)
			}
		}
	}
	return set.list, nil
}

type sharedSet struct {
	list  []gridlet.Shared
	paths map[string]string
}

// add takes a file, or all that is in a folder. The depth limit ends a loop of links.
func (s *sharedSet) add(name, source string, depth int) error {
	const maxDepth = 16
	real, err := filepath.EvalSymlinks(source)
	if err != nil {
		return whole("%q is needed, but can't be found", source)
	}
	info, err := os.Stat(real)
	switch earlier := s.paths[name]; {
	case err != nil:
		return err
	case earlier == real:
		return nil
	case earlier != "" || !fs.ValidPath(name):
		return whole("%q can't be given a place beside the other files", source)
	case len(s.paths) >= maxShared || depth > maxDepth:
		return whole("the job reads more than %d files, or folders more than %d deep", maxShared, maxDepth)
	}
	s.paths[name] = real
	if info.Mode().IsRegular() {
		s.list = append(s.list, gridlet.Shared{Name: name, Path: real})
		return nil
	}
	entries, err := os.ReadDir(real)
	for _, entry := range entries {
		if err := s.add(name+"/"+entry.Name(), filepath.Join(real, entry.Name()), depth+1); err != nil {
			return err
		}
	}
	return err
}

// shareFiles notes what the pieces read.
func (j *job) shareFiles(cut []string) (err error) {
	j.summary.Shared, err = j.sharedFiles(cut, &j.relay.names)
	for _, typed := range cut {
		j.summary.Sources = append(j.summary.Sources, j.user.path(typed))
	}
	for _, file := range j.summary.Shared {
		j.summary.Sources = append(j.summary.Sources, file.Path)
	}
	return err
}
