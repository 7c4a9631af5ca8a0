// Package vet holds what a donor checks by its own copy of a descriptor: that a piece's command
// is one that the app may be given, that the app gives its known answer, and how far a piece has come.
package vet

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/driver/catalog"
)

const (
	// stagedName starts so plainly that no app reads it as an option, a protocol or a list of files.
	stagedName descriptors.Regex = `^[\pL\pN_.][\pL\pN\pM_.%# ,'()&+-]*(/|$)`
	// plainSetting is what a hole in an environment variable may yield.
	plainSetting descriptors.Regex = `^[\w.:,+=-]*$`
)

// Permit says why a donor won't run a command, by its own copy of the descriptor.
func Permit(app *descriptors.App, c gridlet.Command) error {
	if len(c.Argv) == 0 || !slices.Contains(app.Programs, c.Argv[0]) {
		return fmt.Errorf("the command is not one of %s", strings.Join(app.Programs, ", "))
	}
	line := catalog.ParsePiece(app, c.Argv[1:])
	if line.Unknown != "" {
		return fmt.Errorf("by this machine's descriptor of %s, %s", app.Name, line.Unknown)
	}
	files := []string{c.Stdin, c.Stdout}
	for arg := range line.All() {
		if arg.Option.Only == descriptors.OnlyUser {
			return fmt.Errorf("a piece of %s may not use %.80q", app.Name, strings.Join(arg.Words(nil), " "))
		}
		if arg.Option.Role != "" {
			files = append(files, arg.Value())
		}
	}
	for _, file := range files {
		if file != "" && file != descriptors.StandardOutput && (!filepath.IsLocal(file) || !stagedName.Compiled().MatchString(file)) {
			return fmt.Errorf("%.80q is not a file in the piece's own folder", file)
		}
	}
	for _, pair := range c.Env {
		if !expectsVariable(app, pair) {
			return fmt.Errorf("a piece of %s may not set %.80q", app.Name, pair)
		}
	}
	return nil
}

func expectsVariable(app *descriptors.App, pair string) bool {
	variables := slices.Clone(app.Env)
	for _, split := range app.Splits {
		variables = append(variables, split.Env...)
	}
	if app.Unsplit != nil {
		variables = append(variables, app.Unsplit.Env...)
	}
	name, value, _ := strings.Cut(pair, "=")
	return slices.ContainsFunc(variables, func(entry descriptors.Entry[descriptors.Template]) bool {
		if entry.Name != name {
			return false
		}
		// A script must be this machine's own copy.
		if slices.ContainsFunc(entry.Value.Names(), func(name string) bool { return !slices.Contains(app.Scripts.Keys(), name) }) {
			return plainSetting.Compiled().MatchString(value)
		}
		fixed, err := entry.Value.Expand(app.ScriptScope())
		return err == nil && value == fixed
	})
}

// Progress finds how far a piece has come in one line that it printed.
func Progress(app *descriptors.App, line []byte) (figure float64, ok bool) {
	if app.Progress == "" {
		return 0, false
	}
	match := app.Progress.Compiled().FindSubmatch(line)
	if match == nil {
		return 0, false
	}
	figure, err := strconv.ParseFloat(string(match[min(1, len(match)-1)]), 64)
	return figure, err == nil
}
