package plan

import (
	"context"
	"errors"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/invoke"
	"zing/gridlet/plan/timed"
	"zing/gridlet/vet"
)

// timelineJob hands a command with one output to the package that splits along a timeline.
func (p *planner) timelineJob(ctx context.Context, timeline *descriptors.Timeline) (gridlet.Job, error) {
	inputs := p.line.Files(descriptors.RoleInput)
	if len(inputs) == 0 || len(p.outputPaths) != 1 || p.outputPaths[0] == descriptors.StandardOutput {
		return nil, whole("a video splits only from files into one file")
	}
	place, err := p.destination(p.outputPaths[0], placing{})
	if err != nil {
		return nil, err
	}
	request := timed.Request{
		Timeline: timeline, Library: p.library, Site: p.site, Scope: p.scope,
		Output: p.stagedNames[namedFile{p.outputPaths[0], true}],
		Folder: p.staging.pathFor(place),
		Env: func(threads int) ([]string, error) {
			return invoke.ExpandEnv(p.app.Env, p.scope.With(descriptors.Scope{"threads": threads}))
		},
		Deliver: func(path string) error { return p.place(path, place) },
		Outline: gridlet.Outline{App: p.app.Name, Program: p.program, Threaded: p.threaded()},
	}
	for _, typed := range inputs {
		request.Inputs = append(request.Inputs, gridlet.Shared{Name: p.stagedNames[namedFile{typed: typed}], Path: p.path(typed)})
	}
	job, err := timed.Plan(ctx, request)
	if errors.Is(err, timed.ErrTrial) {
		return nil, failing("%v", err)
	} else if err != nil {
		return nil, unsplittable("%v", err)
	}
	if err := p.checkTimeline(ctx, job); err != nil {
		return nil, errors.Join(err, job.Close())
	}
	return job, nil
}

func (p *planner) checkTimeline(ctx context.Context, job gridlet.Job) error {
	shape := job.Outline().Shape
	if !p.request.Share && (shape.Units < 2*shape.MinUnits || shape.Cost(gridlet.Span{To: shape.Units}).CPU < leastSeconds) {
		return tooSmall()
	}
	// A fault in the piece's command shows now, while the plain command can still be chosen.
	first, err := job.Cut(ctx, gridlet.Span{To: 1}, 1)
	if err != nil {
		return err
	}
	return vet.Permit(p.app, first.Command)
}
