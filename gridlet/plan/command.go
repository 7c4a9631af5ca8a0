package plan

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"zing/gridlet"
	"zing/gridlet/invoke"
)

// workFolder makes a folder in parent with links to the files of the command line, under their staged names.
// It returns the links' targets, which a command there must be allowed to read.
func (p *planner) workFolder(parent string) (dir string, read []string, err error) {
	links := map[string]string{}
	for _, typed := range p.readFiles() {
		links[p.stagedNames[namedFile{typed: typed}]] = p.user.path(typed)
	}
	if dir, err = os.MkdirTemp(parent, "run"); err != nil {
		return "", nil, err
	}
	read, err = link(dir, links)
	return dir, read, err
}

func link(dir string, targets map[string]string) (read []string, err error) {
	for name, target := range targets {
		real, err := filepath.EvalSymlinks(target)
		if err != nil {
			return nil, err
		}
		if err := makeFolderFor(dir, name); err != nil {
			return nil, err
		}
		if err := os.Symlink(real, filepath.Join(dir, name)); err != nil {
			return nil, err
		}
		read = append(read, real)
	}
	return read, nil
}

// inspect runs a command that looks at the inputs, and returns its standard output.
func (p *planner) inspect(ctx context.Context, argv, alsoRead []string, inView bool) ([]byte, error) {
	if p.site.Runner == nil {
		return nil, errors.New("no program may be started")
	}
	if inView && !p.request.View {
		return nil, needsView("this use of " + p.program + " needs your own files and settings")
	}
	command, err := invoke.Literal(p.app, argv)
	if err != nil {
		return nil, err
	}
	dir, read, err := p.workFolder(p.site.Scratch)
	defer os.RemoveAll(dir)
	if err != nil {
		return nil, err
	}
	printed, _, err := invoke.Capture(ctx, p.runner(inView), command, dir, append(read, p.existing(alsoRead)...))
	if err != nil {
		return nil, whole("%v", err)
	}
	return printed, nil
}

func (p *planner) runner(inView bool) gridlet.Runner {
	if inView {
		return hereRunner{p}
	}
	return p.site.Runner
}

// existing gives the full paths of those files that are there.
func (p *planner) existing(files []string) (paths []string) {
	for _, typed := range files {
		if p.user.stat(typed) != nil {
			paths = append(paths, p.user.path(typed))
		}
	}
	return paths
}

// writeFile makes a private file from what write streams.
func writeFile(name string, write func(io.Writer) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// makeFolderFor makes the folders above a name in dir, following no link out of it.
func makeFolderFor(dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.MkdirAll(filepath.Dir(name), 0o700)
}
