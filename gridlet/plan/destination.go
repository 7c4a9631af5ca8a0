package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"zing/descriptors"
	"zing/gridlet"
)

// What an app does to an existing output.
const (
	overwriteReplace = "replace"
	overwriteAsk     = "ask"
	overwriteRefuse  = "refuse"
)

type ownership struct {
	user, group, links int
}

// destination is where one output ends up.
type destination struct {
	// path has no links in it. It is empty for standard output.
	path string
	// home is the nearest folder above path that exists. The output is staged there, so that a rename can place it.
	home string
	// model is the file whose mode and owner the output takes, if any.
	model     fs.FileInfo
	keepTimes bool
	// remove is a file to delete afterwards, if any.
	remove string
	// durable means that placing the output ends another file, so it must be on disk first.
	durable bool
}

// placing is how an app writes an output, where it doesn't just open and fill it.
type placing struct {
	like, remove string
	mkdir, anew  bool
}

func (p *planner) overwriteRule() (string, error) {
	if p.app.Overwrite == "" {
		return overwriteReplace, nil
	}
	return p.app.Overwrite.String(p.scope)
}

func (p *planner) checkOverwrite(outputs []string) error {
	rule, err := p.overwriteRule()
	if err != nil {
		return err
	}
	for _, typed := range outputs {
		if _, err := os.Lstat(p.path(typed)); err != nil || typed == descriptors.StandardOutput {
			continue
		}
		switch info := p.stat(typed); {
		case rule == overwriteReplace:
		case rule == overwriteRefuse:
			return failing("%q already exists", typed)
		case rule != overwriteAsk:
			return fmt.Errorf("overwrite is %q, and must be 'replace', 'ask' or 'refuse'", rule)
		case info == nil || !info.Mode().IsRegular():
			return whole("the output %q is not a plain file", typed)
		case !p.request.Overwrite:
			return &Exists{Path: typed}
		}
	}
	return nil
}

// replacedFiles is empty if an input is live, where stopping the command is how its output is finished.
func (p *planner) replacedFiles() []string {
	if rule, err := p.overwriteRule(); err != nil || rule == overwriteRefuse || !p.line.Complete || p.checkInputs() != nil {
		return nil
	}
	var files []string
	inputs := p.realInputs()
	for _, typed := range p.outputPaths {
		info := p.stat(typed)
		if real, _ := filepath.EvalSymlinks(p.path(typed)); info != nil && info.Mode().IsRegular() &&
			typed != descriptors.StandardOutput && !isPerProcess(p.path(typed)) && inputs[real] == "" {
			files = append(files, p.path(typed))
		}
	}
	return files
}

// realInputs gives the files that the command line reads, as typed, by their paths without links.
func (p *planner) realInputs() map[string]string {
	inputs := map[string]string{}
	for _, typed := range p.readFiles() {
		if real, err := filepath.EvalSymlinks(p.path(typed)); err == nil {
			inputs[real] = typed
		}
	}
	return inputs
}

// destination refuses any output for which a rename would differ from what the app does.
func (p *planner) destination(typed string, how placing) (*destination, error) {
	if typed == descriptors.StandardOutput {
		return &destination{home: p.site.Scratch}, nil
	}
	if typed == "" || strings.HasSuffix(typed, "/") || isPerProcess(p.path(typed)) {
		return nil, whole("the output %q is not a plain file", typed)
	}
	d := &destination{}
	folder, name := filepath.Split(p.path(typed))
	for {
		var err error
		if d.home, err = filepath.EvalSymlinks(folder); err == nil {
			break
		}
		if !how.mkdir || !errors.Is(err, fs.ErrNotExist) {
			return nil, failing("there is no folder for the output %q", typed)
		}
		var missing string
		folder, missing = filepath.Split(strings.TrimRight(folder, "/"))
		name = filepath.Join(missing, name)
	}
	d.path = filepath.Join(d.home, name)
	if how.remove != "" {
		d.remove = p.path(how.remove)
	}
	existing, err := os.Lstat(d.path)
	d.durable = existing != nil || d.remove != ""
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, failing("the output %q can't be written", typed)
	case how.like != "":
		d.model = p.stat(how.like)
		d.keepTimes = d.model != nil
		if existing != nil && existing.IsDir() {
			return nil, failing("the output %q is a folder", typed)
		}
	case existing != nil && how.anew && existing.Mode().IsRegular() && writable(d.path):
	case existing != nil:
		if err := d.takeOver(typed); err != nil {
			return nil, err
		}
	}
	if !writable(d.home) {
		return nil, whole("the folder of the output %q can't be written", typed)
	}
	return d, nil
}

// takeOver stands in for writing into an existing file, which keeps its mode, its owner and the links to it.
func (d *destination) takeOver(typed string) (err error) {
	if d.path, err = filepath.EvalSymlinks(d.path); err == nil {
		d.home = filepath.Dir(d.path)
		d.model, err = os.Stat(d.path)
	}
	switch {
	case err != nil || !d.model.Mode().IsRegular() || isPerProcess(d.path):
		return whole("the output %q is not a plain file", typed)
	case !writable(d.path):
		return failing("the output %q can't be written", typed)
	case ownershipOf(d.model).links > 1:
		return whole("the output %q has other hard links", typed)
	case ownershipOf(d.model).user != os.Geteuid() && os.Geteuid() != 0:
		return whole("the output %q belongs to another user", typed)
	}
	return nil
}

// place makes a staged file the output.
func (p *planner) place(staged string, d *destination) error {
	if d.path == "" {
		return gridlet.CopyFile(p.site.Stdout, staged)
	}
	if info, err := os.Lstat(staged); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("no file was made for %s", d.path)
	}
	if err := d.dress(staged, p.site.Umask); err != nil {
		return err
	}
	if err := makeFolders(filepath.Dir(d.path), 0o777&^p.site.Umask); err != nil {
		return err
	}
	if err := os.Rename(staged, d.path); err != nil || d.remove == "" {
		return err
	}
	return os.Remove(d.remove)
}

func (d *destination) dress(staged string, umask fs.FileMode) error {
	file, err := os.OpenFile(staged, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	mode := 0o666 &^ umask
	if d.model != nil {
		mode = d.model.Mode().Perm()
		owner := ownershipOf(d.model)
		if file.Chown(owner.user, owner.group) != nil && file.Chown(-1, owner.group) != nil {
			// The group is now another, so it gets no more than anyone does.
			mode &^= 0o070 &^ (mode << 3)
		}
	}
	if d.durable {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	// Some file systems, such as FAT, have no modes to set.
	_ = file.Chmod(mode)
	if d.keepTimes {
		return os.Chtimes(staged, time.Time{}, d.model.ModTime())
	}
	return nil
}

// makeFolders is os.MkdirAll under the user's umask, which need not be the agent's.
func makeFolders(folder string, mode fs.FileMode) error {
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolders(filepath.Dir(folder), mode); err != nil {
		return err
	}
	if err := os.Mkdir(folder, mode); err != nil {
		return err
	}
	info, err := os.Stat(folder)
	if err != nil || info.Mode().Perm() == mode {
		return err
	}
	return os.Chmod(folder, mode|info.Mode()&fs.ModeSetgid)
}
