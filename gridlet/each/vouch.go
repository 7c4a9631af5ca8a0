package each

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

func (d *delivery) trustIn(name string) trust {
	t, level := d.attempt.task, max(d.attempt.files.entries[name].trust, d.common.entries[name].trust)
	if level == spelled || level == owned {
		// What a named folder holds is only given, unless the task's values name it.
		if level == owned || slices.Contains(d.attempt.files.named, name) {
			return level
		}
		level = given
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if d.attempt.files.entries[dir].trust == owned {
			return owned
		}
	}
	return max(level, t.trustByName(name))
}

// resolve decides how to run again after conflicts, and notes the files that the next run gets.
func (d *delivery) resolve(conflicts []outputs.Conflict) error {
	var first error
	for _, conflict := range conflicts {
		name, changed := d.names[conflict.Path]
		if !changed {
			name = d.stagedName(conflict.Path)
		}
		r := reject(name, conflict.Why)
		switch {
		case conflict.Kind == outputs.Inexact:
			r.retry = d.result.Seen == nil && d.unshare()
		case conflict.Kind == outputs.Changed && (!changed || d.attempt.sent[name] || !d.common.entries[name].stamp.Exists()):
			r.retry, r.contended = true, true
		default:
			if err := d.mayReplace(name); err != nil {
				return err
			}
			r.retry = true
			d.resend(name, request{trust: owned})
		}
		if !r.retry {
			return r
		}
		first = cmp.Or(first, error(r))
	}
	return first
}

func (b *Bag) stagedName(full string) string {
	if inside, err := filepath.Rel(string(b.folder), full); err == nil && filepath.IsLocal(inside) {
		return staged(inside)
	}
	return staged(full)
}

func (d *delivery) resend(name string, how request) {
	if t := d.attempt.task; d.learnt.add(t, name, how) && (how.shallow || d.trustIn(name) == owned) {
		d.learnt.generalise(t, name, how)
	}
}

// unshare gives the next run its own copies of the shared files that this one changed or moved, which a
// donor can't return. It reports whether there are any.
func (d *delivery) unshare() (found bool) {
	for _, name := range d.names {
		if d.common.shared[name] && d.mayReplace(name) == nil {
			found = d.learnt.add(d.attempt.task, name, request{trust: owned}) || found
		}
	}
	return found
}

// mayReplace says why a donor can't be trusted with a file that exists. Where tasks can
// run here, a name that their values don't give waits for such a run to vouch for it.
func (d *delivery) mayReplace(name string) error {
	t, level := d.attempt.task, d.trustIn(name)
	isCode := t.program.script != nil && d.folder.locate(name) == filepath.FromSlash(t.program.script.path) ||
		level == spelled && (name == staged(t.typed[min(1, len(t.typed)-1)]) && path.Ext(name) != "" || isExecutable(d.folder.locate(name)))
	if !isCode && (level == owned || level >= likely && d.site.RemoteOnly) {
		return nil
	}
	r := reject(name, "would be replaced or removed, and the task's values don't name it")
	if level == likely {
		r.suspect = name
	}
	return r
}

func isExecutable(path string) bool { return isRegular(path) && outputs.Stat(path).Mode&0o111 != 0 }

// needsFolder reports whether a task that made a folder would have cared that it was there already.
// One that only puts files in it is taken not to.
func (d *delivery) needsFolder(full string) bool {
	name := d.names[full]
	_, meanwhile := d.attempt.files.entries[name]
	at, _ := d.findFile(name + "/")
	filled := at < len(d.result.Files) && within(d.result.Files[at].Name, name)
	return !filled || !meanwhile && d.trustIn(name) == owned
}

// vouch says why the command doesn't allow a change, and whether the old file should be kept.
func (d *delivery) vouch(change outputs.Change, seen bool) (backUp bool, err error) {
	name := d.names[change.Path]
	level := d.trustIn(name)
	switch {
	case !seen && change.Mode.IsDir() && outputs.Lstat(change.Path).Exists():
		d.resend(name, request{trust: level, shallow: level < owned})
		r := reject(name, "is here already, and the task didn't have it")
		r.retry = true
		return false, r
	case change.Target != "" && !d.mayLink(name, change.Target):
		return false, reject(name, "became a link to a file that the task didn't have")
	case seen:
		return d.attempt.task.trustByName(name) == likely && d.site.RemoteOnly && d.wasGuessed(name) && isRegular(change.Path), d.mayReplace(name)
	case level >= spelled:
	case isHidden(name) && !d.isBelowNamed(name):
		return false, reject(name, "is hidden, and the command doesn't name it")
	case level == unnamed && strings.HasPrefix(name, markPrefix) && !d.isBelowNamed(name):
		return false, reject(name, "lies outside this folder, and the command doesn't name it")
	}
	return false, nil
}

// wasGuessed reports whether a file was sent only because an earlier result had its name.
func (d *delivery) wasGuessed(name string) bool {
	_, resent := d.learnt.requests(d.attempt.task)[name]
	return resent && !slices.Contains(d.selectNames(d.attempt.task), name)
}

// isBelowNamed reports whether a name is an ordinary one in a folder that the command names.
// Hidden files configure other programs, so a stray one could run code here.
func (d *delivery) isBelowNamed(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if max(d.attempt.files.entries[dir].trust, d.common.entries[dir].trust) >= given {
			return !isHidden(name[len(dir)+1:])
		}
	}
	return false
}

// mayLink keeps a link from exposing a file to the next command that follows it.
func (d *delivery) mayLink(name, target string) bool {
	to := path.Join(path.Dir(name), target)
	if path.IsAbs(target) || !filepath.IsLocal(to) || strings.Contains(name+to, markPrefix) || strings.Contains(strings.TrimLeft(target, "./"), "..") {
		return false
	}
	for dir := path.Dir(to); dir != "."; dir = path.Dir(dir) {
		full := d.folder.locate(dir)
		if _, made := d.names[full]; outputs.Lstat(full).Mode&fs.ModeSymlink != 0 || made && !d.makesFolder(dir) {
			return false
		}
	}
	_, made := d.names[d.folder.locate(to)]
	return made || d.trustIn(to) >= spelled || d.common.entries[to].expanded || !isHidden(to) && !outputs.Lstat(d.folder.locate(to)).Exists()
}
func (d *delivery) makesFolder(name string) bool {
	at, found := d.findFile(name)
	return found && d.result.Files[at].Mode.IsDir()
}

func (d *delivery) findFile(name string) (at int, found bool) {
	return slices.BinarySearchFunc(d.result.Files, name, func(f gridlet.File, name string) int { return cmp.Compare(f.Name, name) })
}
