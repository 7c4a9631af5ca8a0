package plan

import (
	"context"
	"maps"
	"sync"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet/plan/cmdline"
)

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
		words := arg.Words(p.stagedNames.rename)
		args = append(args, words...)
		if role := arg.Option.Role; !arg.Operand && role != descriptors.RoleInput && role != descriptors.RoleOutput {
			options = append(options, words...)
		}
	}
	maps.Copy(p.scope, descriptors.Scope{
		"program":     p.program,
		"terminal":    p.request.Terminal,
		"threads":     1,
		"piecePrefix": "",
		"argv":        p.request.Argv,
		"args":        args,
		"options":     options,
		"staged":      p.stagedNames.find,
		"longestPart": p.longestPart,
		"parsed":      expression.Lazy(sync.OnceValues(func() (any, error) { return p.stagedNames.records(p.line.Args) })),
		"context":     p.sum(func(o *descriptors.Option) descriptors.Expr { return o.Context }),
		"work":        p.sum(func(o *descriptors.Option) descriptors.Expr { return o.Work }),
	})
	maps.Copy(p.scope, p.app.ScriptScope())
	p.hideOwnOutputs()
	run := func(argv, read []string, inView bool) ([]byte, error) { return p.inspect(ctx, argv, read, inView) }
	(&lets{defined: p.app.Let, scope: p.scope, run: run, known: map[string]letResult{}}).bind(p.scope, nil)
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
func (s stagedNames) records(args []cmdline.Arg) ([]any, error) {
	records := []any{}
	for _, arg := range args {
		items, err := s.records(arg.Items)
		if err != nil {
			return nil, err
		}
		record := map[string]any{
			"key": arg.Key, "name": arg.Name, "suffix": arg.Suffix, "value": arg.Value(), "values": arg.Values,
			"words": arg.Words(s.rename), "typed": arg.Words(nil), "file": arg.File, "items": items,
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

// number evaluates an optional figure.
func number(e descriptors.Expr, scope descriptors.Scope, fallback float64) (float64, error) {
	if e == "" {
		return fallback, nil
	}
	return e.Float(scope)
}
