package viewfs

import (
	"io/fs"
	"maps"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"

	"zing/gridlet"
)

func (f *FS) peek(full string) (content string, mode fs.FileMode, report gridlet.Report) {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	a, n, written := f.attempt, f.tree.nodes[fuse.FUSE_ROOT_ID], false
	for name := range strings.SplitSeq(strings.TrimPrefix(full, "/"), "/") {
		dir := n
		if n, written = dir.changed(name); !written {
			n = dir.children[name]
		}
		if n == nil {
			return "", 0, report
		}
	}
	if a == nil || !written || !n.current().Mode.IsRegular() {
		return "", 0, report
	}
	report = a.report
	report.Seen = maps.Clone(report.Seen)
	return a.layer.path(n), n.current().Mode, report
}
