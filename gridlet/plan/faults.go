package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/plan/cmdline"
)

const (
	// mostFaults bounds the options that one message names, and longestAdvice the command that it shows.
	mostFaults    = 12
	longestAdvice = 300
)

// explainOptions names every option that keeps the command whole, and the nearest command without them.
// It returns why as it is if it has nothing to add.
func (p *planner) explainOptions(ctx context.Context, why string) string {
	line := cmdline.Sift(&p.app.CommandLine, p.request.Argv[1:], p.expand, func(word string) bool { return p.user.stat(word) != nil })
	var unknown, reasons []string
	nearest, otherTask := []string{p.request.Argv[0]}, false
	for _, arg := range line.Args {
		words := fmt.Sprintf("%.80q", strings.Join(arg.Words(nil), " "))
		switch option := arg.Option; {
		case len(arg.Items) > 0, arg.Refused && option.List != nil:
			return why // Only its driver or its own message can say which part of a list is at fault.
		case arg.Refused, option.Only == descriptors.OnlyPiece:
			unknown, otherTask = append(unknown, words), otherTask || arg.Operand
		case option.Whole != "":
			reasons, otherTask = append(reasons, words+" "+option.Whole), otherTask || option.Only == descriptors.OnlyUser
		case arg.Operand && strings.HasPrefix(arg.Value(), "-"):
			nearest = append(nearest, "./"+arg.Value())
		default:
			nearest = append(nearest, arg.Words(nil)...)
		}
	}
	faults := len(unknown) + len(reasons)
	if len(unknown) > mostFaults {
		unknown = append(unknown[:mostFaults], "more")
	}
	if last := len(unknown) - 1; last == 0 {
		reasons = slices.Insert(reasons, 0, unknown[0]+" is not known to be safe")
	} else if last > 0 {
		reasons = slices.Insert(reasons, 0, strings.Join(unknown[:last], ", ")+" and "+unknown[last]+" are not known to be safe")
	}
	if faults == 0 {
		return why
	}
	if faults > 1 {
		why = strings.Join(reasons[:min(len(reasons), mostFaults)], ", and ")
	}
	if otherTask || !line.Complete || !p.maySplit(ctx, nearest) {
		return why
	}
	if command := gridlet.Printable(shellquote.Join(nearest...)); len(command) <= longestAdvice {
		return why + "; the nearest command that may split is: " + command
	}
	return why + "; the rest of the command may split"
}

// maySplit tries another command as far as that starts no program, since a job that stays here must not pay for one.
func (p *planner) maySplit(ctx context.Context, argv []string) bool {
	site := p.site
	site.Runner = nil
	other, err := newPlanner(ctx, p.library, Request{Argv: argv, Share: true, Overwrite: true, View: p.request.View}, site)
	if err != nil || !other.line.Complete || other.checkOptions() != nil || other.checkInputs() != nil {
		return false
	}
	if slices.ContainsFunc(p.app.Whole, func(rule descriptors.WholeRule) bool {
		applies, _ := rule.When.Bool(other.scope)
		return applies
	}) {
		return false
	}
	return slices.ContainsFunc(p.app.Splits, func(split descriptors.Split) bool {
		holds, err := split.When.Holds(other.scope)
		return split.Driver == "" && (holds || err != nil)
	})
}
