package submit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"zing/agent/api"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/plan"
)

// deadline is what a run does about its job's.
type deadline struct {
	// cheaper is the job as the fallback command plans it. Only its cuts are used.
	cheaper gridlet.Job
	// after is how long a flow is expected to go on after this step.
	after time.Duration
	// atRisk stays true, as the cheaper pieces make the estimate look better than the command itself would.
	atRisk bool
}

func hasFallback(s *api.Submission) bool {
	return len(s.Fallback) > 0 || s.Each != nil && len(s.Each.Fallback) > 0
}

// planFallback fails before any work is done if the fallback's pieces could not stand in for the command's.
func (r *run) planFallback() (err error) {
	switch _, joinsStreams := r.work.(gridlet.Starter); {
	case !hasFallback(&r.Submission):
		return nil
	case r.Each != nil:
		bag, err := each.New(r.Each.Cheaper(), r.site)
		if err == nil {
			r.deadline.cheaper = bag
		}
		return err
	case joinsStreams:
		return errors.New("the pieces of this job are joined into one stream, so they can't mix two commands; leave out the fallback")
	}
	site := r.site
	if site.Scratch, err = os.MkdirTemp(site.Scratch, "fallback"); err != nil {
		return err
	}
	decision, err := plan.Decide(r.ctx, r.Library, plan.Request{Argv: r.Fallback, Share: true, Overwrite: true}, site)
	if err != nil {
		return err
	}
	cheaper, err := decision.SplitJob()
	if err != nil {
		return fmt.Errorf("the fallback can't be split: %w", err)
	}
	r.deadline.cheaper = cheaper
	ours, theirs := r.outline, cheaper.Outline()
	if ours.Program != theirs.Program || ours.Unit != theirs.Unit || ours.Units != theirs.Units ||
		!slices.Equal(ours.Sources, theirs.Sources) || !slices.Equal(r.writes(r.Argv), r.writes(r.Fallback)) {
		return errors.New("the fallback must run the same program on the same inputs, and write the same outputs")
	}
	return nil
}

func (r *run) writes(argv []string) []string {
	_, writes := plan.Files(r.ctx, r.Library, argv, r.site)
	return writes
}

// watchDeadline warns as soon as the estimate passes the deadline. Left is 0 while it is unknown.
func (r *run) watchDeadline(left time.Duration) {
	if r.Deadline.IsZero() || r.deadline.atRisk || r.split.scheduler.Done() {
		return
	}
	late := time.Since(r.Deadline) + left + r.deadline.after
	if late <= 0 {
		return
	}
	r.deadline.atRisk = true
	r.job.update(func() { r.job.info.AtRisk = true })
	text := fmt.Sprintf("the deadline is at risk: at this pace the job ends at least %v late", late.Round(time.Second/10))
	if r.deadline.cheaper != nil {
		text += "; the remaining pieces use the fallback"
	}
	r.job.note("%s", text)
}

// cutter is the job that cuts an attempt.
func (r *run) cutter(a *attempt) gridlet.Job {
	if a.fallback {
		return r.deadline.cheaper
	}
	return r.work
}
