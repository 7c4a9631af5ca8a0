package flow

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"zing/descriptors/expression"
	"zing/gridlet"
)

// Command sums up, for its Memo, a step's words and the variables that they or its script name.
func (f Folder) Command(step Step, expanded, env []string) string {
	return sumWithVariables(fmt.Appendf(nil, "%q %q", expanded, step.Outputs), f.code(step), env)
}

func sumWithVariables(text []byte, code string, env []string) string {
	named := map[string]bool{}
	for word := range strings.FieldsFuncSeq(code, func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}) {
		named[word] = true
	}
	for _, pair := range slices.Sorted(slices.Values(env)) {
		// A shell changes the others by itself.
		if name, _, _ := strings.Cut(pair, "="); named[name] && !slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL"}, name) {
			text = fmt.Appendf(text, " %q", pair)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// code is a step's words and the variables that it is given, with the text of a script that is its program or its first word.
func (f Folder) code(step Step) string {
	return strings.Join(slices.Concat(step.Run, step.Variables), " ") + f.text(step.Run[:min(2, len(step.Run))])
}

func (f Folder) text(names []string) string {
	const longestScript = 256 << 10
	var all strings.Builder
	for _, name := range names {
		if info := f.stat(name); info != nil && info.Mode().IsRegular() && info.Size() <= longestScript {
			text, _ := os.ReadFile(f.path(name)) // What can't be read is for the step to report.
			all.WriteByte('\n')
			all.Write(text)
		}
	}
	return all.String()
}

// scripts is the text of those in the folder that a run read, such as the modules that it imported.
func (m Memo) scripts(in Folder) string {
	names := slices.Compact(slices.Sorted(slices.Values(append(m.Read.Names(), m.Found.Names()...))))
	return in.text(slices.DeleteFunc(names, func(name string) bool {
		return filepath.IsAbs(name) || !gridlet.IsScript(name)
	}))
}

// Preserves reports whether a step's text, or that of the scripts that it read, shows that it adds to files or spares those that exist,
// so that its earlier outputs may hold what no rerun would make.
func (m Memo) Preserves(in Folder, step Step) bool {
	const signs expression.Regex = `>>|(\[|test) +(! +)?-[efs] |\b(cp|mv|ffmpeg)\b[^;&|\n]* -[a-z]*n\b|no-?clobber|set -C|tee +-a|` +
		`(^|[^.])append|\.append[^(]|exists|[,=(] *["']a[b+t]?["']|basicConfig|FileHandler`
	return signs.Compiled().MatchString(in.code(step) + m.scripts(in))
}
