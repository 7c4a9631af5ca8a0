package gridlet

import (
	"path/filepath"
	"slices"
	"strings"
)

var scriptEndings = []string{".sh", ".bash", ".zsh", ".py", ".pl", ".pm", ".rb", ".r", ".m", ".jl", ".js", ".mjs", ".ts", ".lua",
	".php", ".awk", ".tcl", ".mk", ".gp", ".jq", ".java", ".go"}

// IsScript reports whether a file's name shows that it is code for an interpreter.
func IsScript(name string) bool {
	return slices.Contains(scriptEndings, strings.ToLower(filepath.Ext(name))) || strings.EqualFold(filepath.Base(name), "makefile")
}
