package plan

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet/plan/cmdline"
)

// maxRounds bounds a value that repeats until it is stable, and so the depth of includes.
const maxRounds = 64

func (p *planner) fillScope(ctx context.Context) {
	given := map[string][]cmdline.Arg{}
	for arg := range p.line.All() {
		given[arg.Key] = append(given[arg.Key], arg)
	}
	for _, entry := range p.app.AllOptions() {
		p.scope[entry.Name] = optionValue(&entry.Value, given[entry.Name], entry.Value.HasValue())
	}
	for _, entry := range p.app.Operands {
		p.scope[entry.Name] = optionValue(&entry.Value, given[entry.Name], true)
	}
	args, options := []string{}, []string{}
	for _, arg := range p.line.Args {
		if arg.Option.Only == descriptors.OnlyUser {
			continue
		}
		words := arg.Words(p.rename)
		args = append(args, words...)
		if role := arg.Option.Role; !arg.Operand && role != descriptors.RoleInput && role != descriptors.RoleOutput {
			options = append(options, words...)
		}
	}
	maps.Copy(p.scope, descriptors.Scope{
		"program":     p.program,
		"terminal":    p.request.Terminal,
		"threads":     1,
		"args":        args,
		"options":     options,
		"staged":      p.staged,
		"longestPart": p.longestPart,
		"parsed":      expression.Lazy(sync.OnceValues(func() (any, error) { return p.records(p.line.Args) })),
		"context":     p.sum(func(o *descriptors.Option) descriptors.Expr { return o.Context }),
		"work":        p.sum(func(o *descriptors.Option) descriptors.Expr { return o.Work }),
	})
	maps.Copy(p.scope, p.app.ScriptScope())
	p.hideOwnOutputs()
	p.lets.known = map[string]letResult{}
	p.lets.ctx = ctx
	p.bindLets(p.scope, nil)
}

func optionValue(option *descriptors.Option, args []cmdline.Arg, hasValue bool) any {
	switch {
	case !hasValue:
		return len(args) > 0
	case option.Repeat:
		values := []string{}
		for _, arg := range args {
			values = append(values, arg.Value())
		}
		return values
	case len(args) == 0:
		return option.Default
	}
	return args[len(args)-1].Value()
}

func valueScope(arg cmdline.Arg) descriptors.Scope {
	return descriptors.Scope{"value": arg.Value(), "values": arg.Values}
}

// measure evaluates one of an argument's own figures, such as its context.
func measure(arg cmdline.Arg, figure descriptors.Expr) (float64, error) {
	if figure == "" {
		return 0, nil
	}
	return figure.Float(valueScope(arg))
}

func (p *planner) sum(figure func(*descriptors.Option) descriptors.Expr) expression.Lazy {
	return sync.OnceValues(func() (any, error) {
		var total float64
		for arg := range p.line.All() {
			amount, err := measure(arg, figure(arg.Option))
			if err != nil {
				return nil, err
			}
			total += amount
		}
		return total, nil
	})
}

// records shows arguments to expressions.
func (p *planner) records(args []cmdline.Arg) ([]any, error) {
	records := []any{}
	for _, arg := range args {
		items, err := p.records(arg.Items)
		if err != nil {
			return nil, err
		}
		record := map[string]any{
			"key": arg.Key, "name": arg.Name, "suffix": arg.Suffix, "value": arg.Value(), "values": arg.Values,
			"words": arg.Words(p.rename), "file": arg.File, "items": items,
		}
		if record["context"], err = measure(arg, arg.Option.Context); err != nil {
			return nil, err
		}
		if record["work"], err = measure(arg, arg.Option.Work); err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// lets remembers the descriptor's named values, so that no command runs twice.
type lets struct {
	ctx   context.Context
	mutex sync.Mutex
	known map[string]letResult
}

type letResult struct {
	value any
	err   error
}

// bindLets puts the named values in scope. The chain lists those being worked out, which shows a cycle.
func (p *planner) bindLets(scope descriptors.Scope, chain []string) {
	for _, entry := range p.app.Let {
		scope[entry.Name] = expression.Lazy(func() (any, error) {
			if slices.Contains(chain, entry.Name) {
				return nil, fmt.Errorf("the value %q depends on itself", entry.Name)
			}
			if len(chain) == 0 {
				p.lets.mutex.Lock()
				defer p.lets.mutex.Unlock()
			}
			result, ok := p.lets.known[entry.Name]
			if !ok {
				inner := maps.Clone(p.scope)
				p.bindLets(inner, append(slices.Clone(chain), entry.Name))
				result.value, result.err = p.evaluateLet(entry.Name, &entry.Value, inner)
				p.lets.known[entry.Name] = result
			}
			return result.value, result.err
		})
	}
}

func (p *planner) evaluateLet(name string, let *descriptors.Let, scope descriptors.Scope) (any, error) {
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
				value, err = p.printedValue(let, argv, read)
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

func (p *planner) printedValue(let *descriptors.Let, argv, read []string) (any, error) {
	printed, err := p.inspect(p.lets.ctx, argv, read)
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

// number evaluates an optional figure.
func number(e descriptors.Expr, scope descriptors.Scope, fallback float64) (float64, error) {
	if e == "" {
		return fallback, nil
	}
	return e.Float(scope)
}
