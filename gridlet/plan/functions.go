package plan

import (
	"path/filepath"

	"zing/descriptors"
)

// fileFunctions are what an expression can learn of the user's files, environment and flags.
func (p *planner) fileFunctions() descriptors.Scope {
	return descriptors.Scope{
		"env":      p.user.getenv,
		"absolute": func(path string) string { return filepath.Clean(p.user.path(path)) },
		"exists":   func(path string) bool { return p.user.stat(path) != nil },
		"isFile": func(path string) bool {
			info := p.user.stat(path)
			return info != nil && info.Mode().IsRegular()
		},
		"size": func(path string) int {
			if info := p.user.stat(path); info != nil {
				return int(info.Size())
			}
			return 0
		},
		"stat": p.user.describe,
		"read": p.user.read,
		"glob": p.user.glob,

		"zingFlags": p.flags(false),
	}
}

func (p *planner) flags(stdinIsFile bool) map[string]any {
	return map[string]any{"pieces": p.request.Pieces, "share": p.request.Share, "view": p.request.View, "stdinIsFile": stdinIsFile}
}
