package owner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"zing/descriptors/expression"
)

// Action is what happens to guests when a rule breaks.
type Action string

// The actions. Under Notify and Run the guests go on.
const (
	Freeze Action = "freeze"
	Evict  Action = "evict"
	Notify Action = "notify"
	Run    Action = "run"
)

// UnmarshalText accepts the actions in any letter case.
func (a *Action) UnmarshalText(text []byte) error { return oneOf(a, text, Freeze, Evict, Notify, Run) }

// Rule is a condition of the owner's. One that can't be evaluated counts as broken.
type Rule struct {
	Require expression.Expr `yaml:"require"`
	// Action is Freeze if empty.
	Action Action `yaml:"action"`
	// Command runs, outside any sandbox, each time the rule breaks.
	Command []string `yaml:"command"`
}

func (r Rule) stopsGuests() bool { return r.Action != Notify && r.Action != Run }

func (r Rule) aboutGuest() bool { return mentions(r.Require, Guest{}.scope(time.Time{})) }

func mentions(e expression.Expr, scope expression.Scope) bool {
	return slices.ContainsFunc(e.Names(), func(name string) bool { return scope[name] != nil })
}

func (r Rule) validate() error {
	if r.Require == "" {
		return errors.New("it needs `require:` and a condition")
	}
	if r.Action == Run && len(r.Command) == 0 {
		return errors.New("the action run needs a `command:`")
	}
	scope := machineScope(machine{}, presence{}, time.Time{}).With(Guest{}.scope(time.Time{}))
	for _, name := range r.Require.Names() {
		if scope[name] == nil {
			return fmt.Errorf("unknown name %q%s", name, expression.Suggest(name, slices.Sorted(maps.Keys(scope))))
		}
	}
	_, err := r.Require.Bool(scope)
	return err
}

// Guest is a peer's job that runs here or asks to.
type Guest struct {
	// Stranger means that it asks through an open circle.
	Stranger          bool
	Peer, Circle, Job string
	// App names the descriptor. It is empty for a program that the owner must allow.
	App, Program string
	// Rank is the peer's in the ledger of favours.
	Rank float64
	// Since is when it was admitted, or zero while it asks.
	Since time.Time
}

func (g Guest) scope(now time.Time) expression.Scope {
	var running time.Duration
	if !g.Since.IsZero() {
		running = now.Sub(g.Since)
	}
	return expression.Scope{"peer": g.Peer, "circle": g.Circle, "program": g.Program, "rank": g.Rank, "job_minutes": running.Minutes()}
}

func machineScope(m machine, p presence, now time.Time) expression.Scope {
	return expression.Scope{
		"load": m.load, "free_memory": m.freeMemory, "free_disk": m.freeDisk, "on_battery": m.onBattery,
		"temperature": m.temperature, "idle_minutes": p.idle.Minutes(),
		"hour":    float64(now.Hour()) + float64(now.Minute())/60,
		"day":     strings.ToLower(now.Weekday().String()[:3]),
		"workday": now.Weekday() != time.Saturday && now.Weekday() != time.Sunday,
		"kB":      1e3, "MB": 1e6, "GB": 1e9,
	}
}

// residual is what is left of the rules once the private facts are filled in: a condition on
// the open names alone, which holds whenever the rules may. No private value appears in it.
func residual(rules []Rule, private, open expression.Scope) expression.Expr {
	left := "true"
	for _, rule := range rules {
		if tree, err := parser.Parse(string(rule.Require)); err == nil && rule.stopsGuests() {
			left = connect(left, "and", reduce(tree.Node, private, open, true))
		}
	}
	return expression.Expr(left)
}

// reduce folds the parts that private facts decide. A part that mixes both kinds
// can't be shown without a private value, so it counts as fallback.
func reduce(node ast.Node, private, open expression.Scope, fallback bool) string {
	switch n := node.(type) {
	case *ast.BinaryNode:
		if operator := map[string]string{"and": "and", "&&": "and", "or": "or", "||": "or"}[n.Operator]; operator != "" {
			return connect(reduce(n.Left, private, open, fallback), operator, reduce(n.Right, private, open, fallback))
		}
	case *ast.UnaryNode:
		if n.Operator == "not" || n.Operator == "!" {
			inner := reduce(n.Node, private, open, !fallback)
			if inner == "true" || inner == "false" {
				return fmt.Sprint(inner == "false")
			}
			return "not (" + inner + ")"
		}
	}
	part := expression.Expr(node.String())
	switch {
	case !mentions(part, open):
		holds, err := part.Bool(private)
		return fmt.Sprint(holds && err == nil)
	case mentions(part, private):
		return fmt.Sprint(fallback)
	}
	return string(part)
}

func connect(left, operator, right string) string {
	deciding, neutral := fmt.Sprint(operator == "or"), fmt.Sprint(operator == "and")
	switch {
	case left == deciding || right == neutral:
		return left
	case right == deciding || left == neutral:
		return right
	}
	return "(" + left + ") " + operator + " (" + right + ")"
}
