package each

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"zing/gridlet/outputs"
)

// ownFolders are an attempt's own on a donor, and what the submitter has there doesn't count.
var ownFolders = []string{"/run", "/var/run", "/var/cache", "/var/lib"}

// checkLookups rejects a result from a donor without a view if the task would have found more here.
func (d *delivery) checkLookups() error {
	seen := d.result.Lookups
	switch {
	case seen == nil:
		return nil
	case seen.Tried != "":
		return &rejection{why: fmt.Sprintf("it uses %.40q", seen.Tried)}
	case seen.Unsure:
		return &rejection{why: "the peer could not tell which files it looked for", retry: true}
	}
	for _, spelled := range seen.Missed {
		if full := d.onThisMachine(spelled); full != "" && d.wasWithheld(full) {
			return d.lacked(full)
		}
	}
	// An interpreter lists its script's folder once, to find modules. If one is missing, the task fails.
	searched := d.moduleFolder()
	for _, spelled := range seen.Listed {
		folder := d.onThisMachine(spelled)
		if folder == searched {
			searched = ""
			continue
		}
		entries, _ := os.ReadDir(folder) // It may be the task's own.
		for _, entry := range entries {
			if full := path.Join(folder, entry.Name()); d.wasWithheld(full) {
				return d.lacked(folder)
			}
		}
	}
	return nil
}

// onThisMachine returns the path that a donor's spelling stands for, with no link in its folder, or nothing if it doesn't count.
func (d *delivery) onThisMachine(spelled string) string {
	home := d.variables["HOME"]
	if rest, inHome := strings.CutPrefix(spelled, "~/"); inHome {
		if home == "" || rest == "" || within(rest, ".cache") {
			return ""
		}
		spelled = home + "/" + rest
	} else if rest, inFolder := strings.CutPrefix(spelled, "./"); inFolder {
		spelled = unstaged(rest + "/")
		if rest == "" {
			spelled = "."
		}
	}
	full := d.folder.path(spelled)
	if slices.ContainsFunc(ownFolders, func(own string) bool { return within(full, own) && !within(string(d.folder), own) }) {
		return ""
	}
	if parent := realFolder(full); parent != "" {
		return path.Join(parent, path.Base(full))
	}
	return ""
}

// wasWithheld reports whether a file was here before the attempt began, and is neither among those it got nor those it wrote.
func (d *delivery) wasWithheld(full string) bool {
	stamp, name := outputs.Lstat(full), d.stagedName(full)
	if _, written := d.names[full]; !stamp.Exists() || written || isByteCode(full) || stamp.Changed > d.result.Started.UnixNano() {
		return false
	}
	// Programs pass through the folders above their own.
	if stamp.Mode.IsDir() && (within(string(d.folder), full) || within(d.variables["HOME"], full) || path.Dir(full) == "/" || d.isSettingsFolder(full)) {
		return false
	}
	for _, files := range []*selection{d.attempt.files, d.common.selection} {
		if files.entries[name].stamp.Exists() || files.entries[staged(full)].stamp.Exists() {
			return false
		}
		if !strings.HasPrefix(name, markPrefix) {
			continue
		}
		for other, e := range files.entries {
			if strings.HasPrefix(other, upMark) && e.stamp.Exists() && d.folder.locate(other) == full {
				return false
			}
		}
	}
	// A link's target is looked up through it, so the link alone may be what the donor had.
	return stamp.Mode&fs.ModeSymlink == 0 || !d.attempt.sent[name]
}

// isSettingsFolder tells the folders that programs look into for files of their own, which count by themselves.
func (d *delivery) isSettingsFolder(full string) bool {
	return full == "/var/tmp" || slices.Contains([]string{"/.config", "/.local", "/.local/share"}, strings.TrimPrefix(full, d.variables["HOME"]))
}

// lacked sends the file with the next run if the task's values name it.
func (d *delivery) lacked(full string) error {
	name := d.stagedName(full)
	r := reject(name, "is needed and didn't travel, which --with would change")
	if !strings.HasPrefix(name, markPrefix) && d.attempt.task.trustByName(name) == owned {
		d.resend(name, request{trust: owned})
		r.retry = true
	}
	return r
}

// moduleFolder is that of the task's script, if it imports modules.
func (d *delivery) moduleFolder() string {
	t := d.attempt.task
	words := t.typed[1:]
	if t.program.script != nil {
		words = t.typed
	}
	for _, word := range words {
		if file := d.folder.path(word); isRegular(file) && (t.program.script != nil || path.Ext(file) != "") {
			if text := readStart(file, longestScript); bytes.Contains(text, []byte("import ")) || path.Ext(file) == ".m" {
				return realFolder(file)
			}
		} else if strings.Contains(word, "import ") || word == "-m" {
			return string(d.folder)
		}
	}
	return "\x00"
}
