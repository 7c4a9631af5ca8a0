package flow

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"

	"zing/descriptors/expression"
)

// Writers tells which step writes each file. It is safe for concurrent use, once Foresee has returned.
type Writers struct {
	Graph *Graph

	mu sync.Mutex
	by map[string]int
	// turns holds, for each output or series that a running step has named, what is closed at its end.
	turns map[string]chan struct{}
}

// Foresee is the check before anything runs. Known are the outputs that a step's descriptor names.
func (w *Writers) Foresee(in Folder, known func(Step) []string) error {
	for i, step := range w.Graph.Steps {
		for _, typed := range slices.Concat(step.Outputs, redirected(step.Run), Exact(known(step))) {
			if err := w.note(i, in.Name(typed), false); err != nil {
				return err
			}
		}
	}
	w.by = nil
	return nil
}

// Exact picks the outputs that are one file each. Several steps may fill one series, or share the start of their names.
func Exact(outputs []string) []string {
	return slices.DeleteFunc(slices.Clone(outputs), func(typed string) bool {
		return filepath.Ext(typed) == "" || numbered.Compiled().MatchString(typed)
	})
}

// Claim gives a step the files that it is about to write, or has written. It may change a file of a step that it needs.
func (w *Writers) Claim(step int, names ...string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		if err := w.note(step, name, true); err != nil {
			return err
		}
	}
	return nil
}

// Others picks the files that a step could not claim.
func (w *Writers) Others(step int, names []string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !w.barred(step, name, true) })
}

func (w *Writers) barred(step int, name string, mayFollow bool) bool {
	other, taken := w.by[name]
	return taken && other != step && !strings.HasSuffix(name, "/") && (!mayFollow || !slices.Contains(w.Graph.Ancestors(step), other))
}

func (w *Writers) note(step int, name string, mayFollow bool) error {
	if w.barred(step, name, mayFollow) {
		first := w.Graph.Steps[w.by[name]]
		return w.Graph.Steps[step].errorf("it writes %q, and so does step %s on line %d; give each its own file", name, first.Name, first.Line)
	}
	if w.by == nil {
		w.by = map[string]int{}
	}
	w.by[name] = step
	return nil
}

// AwaitTurn waits until no running step has named any of these outputs. Steps that
// filled one series at once could neither be told apart nor kept off each other's files.
func (w *Writers) AwaitTurn(ctx context.Context, outputs []string) (end func(), err error) {
	ended := make(chan struct{})
	for other := w.takeTurn(outputs, ended); other != nil; other = w.takeTurn(outputs, ended) {
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, name := range outputs {
			delete(w.turns, name)
		}
		close(ended)
	}, nil
}

// takeTurn returns the turn that is in the way, if there is one.
func (w *Writers) takeTurn(outputs []string, own chan struct{}) chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range outputs {
		if other := w.turns[name]; other != nil {
			return other
		}
	}
	if w.turns == nil {
		w.turns = map[string]chan struct{}{}
	}
	for _, name := range outputs {
		w.turns[name] = own
	}
	return nil
}

// redirected lists the files that a plain shell script replaces with >. A script that
// may move, remove or choose them is left to the check after the run.
func redirected(run []string) (names []string) {
	const unsure expression.Regex = `(^|[\s;&|(])(cd|pushd|mv|rm|if|case|trap)\s|<<|\[\[|\(\(|#`
	if len(run) < 3 || !strings.HasSuffix(run[0], "sh") || !expression.Regex(`^-[a-z]*c$`).Compiled().MatchString(run[1]) || unsure.Compiled().MatchString(run[2]) {
		return nil
	}
	const quotedOrTarget expression.Regex = `'[^']*'|"(?:[^"\\]|\\.)*"|\\.|>[>&]|>\s*((?:'[^']*'|"[^"]*"|[^\s;&|<>()'"])+)`
	for _, match := range quotedOrTarget.Compiled().FindAllStringSubmatch(run[2], -1) {
		words, err := shellquote.Split(match[1])
		if err == nil && len(words) == 1 && filepath.IsLocal(words[0]) && !strings.ContainsAny(words[0], "$`{*?") {
			names = append(names, words[0])
		}
	}
	return names
}
