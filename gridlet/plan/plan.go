// Package plan turns a command line and its app's descriptor into a job that can be shared.
// Whatever is in doubt runs whole, so that the user gets the app's own result, message and exit code.
package plan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/plan/cmdline"
)

// Request is a command, and what the user asked of Zing.
type Request struct {
	Argv []string
	// Share means that no job is too small.
	Share bool
	// Overwrite means that the user has agreed to replace the outputs.
	Overwrite bool
	// Alone means that no peer is online.
	Alone bool
	// Terminal means that the user's standard output is a terminal.
	Terminal bool
}

// Whole is the answer that the plain command must run.
type Whole struct {
	Why string
	// Fails means that the app is expected to refuse at once, or only to print.
	Fails bool
	// Outputs are existing files that the command is known to replace, and doesn't read.
	Outputs []string
	// Job, if set, is the command as one gridlet.
	Job gridlet.Job

	// portable means that the command would give the same result on another machine.
	portable bool
}

func (w *Whole) Error() string { return w.Why }

// Exists is the answer that the app would ask before it replaced a file.
type Exists struct {
	Path string
}

func (e *Exists) Error() string { return fmt.Sprintf("%s already exists", e.Path) }

// Refusal is the answer that the command should not run at all, as it would spoil its output without failing.
type Refusal struct {
	Why string
}

func (r *Refusal) Error() string { return r.Why }

func whole(format string, args ...any) *Whole { return &Whole{Why: fmt.Sprintf(format, args...)} }

// unsplittable is whole for a command that may still run on another machine.
func unsplittable(format string, args ...any) *Whole {
	return &Whole{Why: fmt.Sprintf(format, args...), portable: true}
}

func failing(format string, args ...any) *Whole {
	return &Whole{Why: fmt.Sprintf(format, args...), Fails: true}
}

func tooSmall() *Whole { return whole("the job is too small to share") }

// planner holds what is known of one command. A job keeps it for its scope and its files.
type planner struct {
	library *descriptors.Library
	app     *descriptors.App
	request Request
	site    gridlet.Site
	program string
	line    cmdline.Line
	scope   descriptors.Scope
	lets    lets
	// stagedNames holds the neutral name of each file on the command line, by the path as typed.
	stagedNames map[namedFile]string
	staging     staging
	// outputPaths are the outputs known so far, as typed.
	outputPaths []string
}

// Make plans a command. Besides the faults of a descriptor file, its errors are *Whole, *Exists and *Refusal.
// It writes nothing outside site.Scratch.
func Make(ctx context.Context, library *descriptors.Library, request Request, site gridlet.Site) (gridlet.Job, error) {
	p, err := newPlanner(ctx, library, request, site)
	if err != nil {
		return nil, err
	}
	job, err := p.plan(ctx)
	if answer, ok := errors.AsType[*Whole](err); ok && answer.portable && p.mayTravel() {
		// Whether one piece is worth its journey depends on the peers, which the caller knows.
		p.request.Share = true
		answer.Job, err = p.unsplitJob(ctx)
		if _, asks := errors.AsType[*Exists](err); !asks && !wouldFail(err) {
			err = answer
		}
	}
	_, asks := errors.AsType[*Exists](err)
	if _, refused := errors.AsType[*Refusal](err); err == nil || asks || refused {
		return job, err
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	answer, ok := errors.AsType[*Whole](err)
	if !ok {
		answer = whole("%v", err)
	}
	answer.Outputs = p.replacedFiles()
	return nil, answer
}

// mayTravel reports whether the whole command could go to a peer. Unless it must, that takes a hint of its cost.
func (p *planner) mayTravel() bool {
	return p.app.Unsplit != nil && (p.request.Share || !p.request.Alone && p.app.Unsplit.Cost.Seconds != "")
}

func wouldFail(err error) bool {
	answer, ok := errors.AsType[*Whole](err)
	return ok && answer.Fails
}

func newPlanner(ctx context.Context, library *descriptors.Library, request Request, site gridlet.Site) (*planner, error) {
	if len(request.Argv) == 0 {
		return nil, errors.New("there is no command to run")
	}
	p := &planner{library: library, request: request, site: site}
	p.staging.JobID, p.staging.Journal = site.JobID, site.Scratch
	var err error
	if p.program, err = p.bareName(request.Argv[0]); err != nil {
		return nil, err
	}
	if p.app, err = library.AppFor(p.program); errors.Is(err, descriptors.ErrNotFound) {
		return nil, whole("no descriptor says how to split %s", p.program)
	} else if err != nil {
		return nil, err
	}
	p.scope = p.fileFunctions()
	p.line = cmdline.Parse(&p.app.CommandLine, request.Argv[1:], func(arg cmdline.Arg) ([]string, error) {
		return arg.Option.Expand.Strings(p.scope.With(valueScope(arg)))
	})
	p.outputPaths = p.line.Files(descriptors.RoleOutput)
	p.nameFiles()
	p.fillScope(ctx)
	return p, nil
}

// plan asks the cheap questions first: a job that stays here must not pay for a process.
func (p *planner) plan(ctx context.Context) (gridlet.Job, error) {
	if !p.line.Complete {
		return nil, whole("%s", p.line.Unknown)
	}
	doubt := p.checkOptions()
	if err := p.checkInputs(); err != nil {
		err.Fails = err.Fails && doubt == nil
		return nil, err
	}
	if err := p.checkRules(true); err != nil {
		return nil, err
	}
	if doubt != nil && (!doubt.portable || !p.request.Share && !p.mayTravel()) {
		return nil, doubt
	}
	if err := p.checkWorth(); err != nil {
		return nil, err
	}
	if err := p.checkOverwrite(p.outputPaths); err != nil {
		return nil, err
	}
	if err := p.checkRules(false); err != nil {
		return nil, err
	}
	if doubt != nil {
		return nil, doubt
	}
	split, err := p.chooseSplit()
	if err != nil {
		return nil, err
	}
	return p.splitJob(ctx, split)
}

func (p *planner) checkOptions() *Whole {
	if p.line.Unknown != "" {
		return whole("%s", p.line.Unknown)
	}
	var doubt *Whole
	for arg := range p.line.All() {
		words := strings.Join(arg.Words(nil), " ")
		switch option := arg.Option; {
		case option.Only == descriptors.OnlyPiece:
			return whole("%.80q is not known to be safe", words)
		case option.Whole != "" && option.Only == descriptors.OnlyUser:
			return whole("%.80q %s", words, option.Whole)
		case option.Whole != "" && doubt == nil:
			doubt = unsplittable("%.80q %s", words, option.Whole)
		}
	}
	return doubt
}

func (p *planner) checkRules(fails bool) error {
	for _, rule := range p.app.Whole {
		if rule.Fails != fails {
			continue
		}
		applies, err := rule.When.Bool(p.scope)
		if err != nil {
			return err
		}
		if applies {
			why, err := rule.Why.Expand(p.scope)
			if err != nil {
				return err
			}
			if rule.Error {
				return &Refusal{Why: why}
			}
			return &Whole{Why: why, Fails: fails}
		}
	}
	return nil
}

func (p *planner) checkWorth() error {
	if p.request.Share {
		return nil
	}
	if p.request.Alone && p.threaded() {
		return whole("no peer is online, and %s already uses all of this machine's cores", p.program)
	}
	if p.app.Small == "" {
		return nil
	}
	small, err := p.app.Small.Bool(p.scope)
	if small {
		return tooSmall()
	}
	return err
}

// threaded is a hint, so a fault in it counts as no.
func (p *planner) threaded() bool {
	if p.app.Threaded == "" {
		return false
	}
	threaded, _ := p.app.Threaded.Bool(p.scope)
	return threaded
}

func (p *planner) chooseSplit() (*descriptors.Split, error) {
	for i := range p.app.Splits {
		if holds, err := p.app.Splits[i].When.Holds(p.scope); holds || err != nil {
			return &p.app.Splits[i], err
		}
	}
	return nil, unsplittable("no way is known to split this use of %s", p.program)
}
