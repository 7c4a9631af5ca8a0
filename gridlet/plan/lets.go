package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"zing/descriptors"
	"zing/descriptors/expression"
)

// maxRounds bounds a value that repeats until it is stable, and so the depth of includes.
const maxRounds = 64

// lets remembers the descriptor's named values, so that no command runs twice.
type lets struct {
	defined descriptors.Named[descriptors.Let]
	scope   descriptors.Scope
	// run returns what a command prints.
	run func(argv, read []string, inView bool) ([]byte, error)

	mutex sync.Mutex
	known map[string]letResult
}

type letResult struct {
	value any
	err   error
}

// bind puts the named values in scope. The chain lists those being worked out, which shows a cycle.
func (l *lets) bind(scope descriptors.Scope, chain []string) {
	for _, entry := range l.defined {
		scope[entry.Name] = expression.Lazy(func() (any, error) {
			if slices.Contains(chain, entry.Name) {
				return nil, fmt.Errorf("the value %q depends on itself", entry.Name)
			}
			if len(chain) == 0 {
				l.mutex.Lock()
				defer l.mutex.Unlock()
			}
			result, ok := l.known[entry.Name]
			if !ok {
				inner := maps.Clone(l.scope)
				l.bind(inner, append(slices.Clone(chain), entry.Name))
				result.value, result.err = l.evaluate(entry.Name, &entry.Value, inner)
				l.known[entry.Name] = result
			}
			return result.value, result.err
		})
	}
}

func (l *lets) evaluate(name string, let *descriptors.Let, scope descriptors.Scope) (any, error) {
	var previous any
	var lastRun []string
	for range maxRounds {
		scope["previous"] = previous
		var value any
		var err error
		if let.Is != "" {
			value, err = let.Is.Value(scope)
		} else {
			var argv, read []string
			if argv, read, err = letCommand(let, scope); err != nil {
				return nil, err
			}
			if run := slices.Concat(argv, read); !slices.Equal(run, lastRun) {
				lastRun = run
				value, err = l.printedValue(let, argv, read)
			} else {
				value = previous
			}
		}
		if err != nil || !let.Repeat || reflect.DeepEqual(value, previous) {
			return value, err
		}
		previous = value
	}
	return nil, fmt.Errorf("the value %q still changes after %d rounds", name, maxRounds)
}

func letCommand(let *descriptors.Let, scope descriptors.Scope) (argv, read []string, err error) {
	if argv, err = expression.Argv(let.Run, scope); err == nil && let.Read != "" {
		read, err = let.Read.Strings(scope)
	}
	return argv, read, err
}

func (l *lets) printedValue(let *descriptors.Let, argv, read []string) (any, error) {
	printed, err := l.run(argv, read, let.View)
	if err != nil {
		return nil, err
	}
	if let.Pick != "" {
		match := let.Pick.Compiled().FindSubmatch(printed)
		if match == nil {
			return nil, whole("%s did not say what Zing needs to know of the input", argv[0])
		}
		printed = match[min(1, len(match)-1)]
	}
	if let.As != "json" {
		return string(bytes.TrimSpace(printed)), nil
	}
	var value any
	if err := json.Unmarshal(printed, &value); err != nil {
		return nil, whole("what %s printed is not JSON: %v", argv[0], err)
	}
	return value, nil
}

// runsProgram reports whether an expression needs a value that a command prints.
func runsProgram(defined descriptors.Named[descriptors.Let], expr descriptors.Expr) bool {
	for names, i := slices.Clone(expr.Names()), 0; i < len(names); i++ {
		let, found := defined.Get(names[i])
		if len(let.Run) > 0 {
			return true
		}
		if found {
			names = append(names, slices.DeleteFunc(slices.Clone(let.Is.Names()), func(name string) bool { return slices.Contains(names, name) })...)
		}
	}
	return false
}
