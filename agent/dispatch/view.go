package dispatch

import (
	"os/exec"
	"slices"

	"zing/agent/api"
	"zing/agent/sandbox"
	"zing/agent/view"
	"zing/gridlet"
)

func (c *command) offersView() bool {
	return view.Supported && len(c.circles) > 0 && !slices.ContainsFunc(c.circles, isOpen)
}

// openView offers the members of private circles this machine's program and files.
func (c *command) openView() {
	if c.bag != nil {
		c.viewer = c.bag
	}
	if c.view != nil || !c.offersView() {
		return
	}
	config := view.Config{Dir: c.site.Dir, Env: c.site.Env, Hide: c.dispatcher.Home.Private()}
	if c.viewer != nil {
		config.ViewSpec = c.viewer.ViewSpec()
		s := &c.request.Submission
		config.With, config.Variables = slices.Concat(config.With, s.With), slices.Concat(config.Variables, s.Variables)
	} else if program, err := programPath(&c.request.Submission); err == nil {
		config.Dir, config.Program, config.Confined = "/", program, true
	} else {
		return
	}
	c.view = c.dispatcher.Views.Open(config)
}

// whyOnlyHere says why no donor can run a job, with a view or without.
func (c *command) whyOnlyHere(outline gridlet.Outline) string {
	if c.view == nil {
		return outline.HereOnly
	}
	return c.view.Obstacle()
}

// whyOnlyInView says why a donor can't run a job with its own copy of the program.
func (c *command) whyOnlyInView(outline gridlet.Outline) string {
	if outline.HereOnly == "" && c.bag != nil && c.view != nil {
		if name := c.view.NamedVariable(); name != "" {
			return "the command names the variable " + name + ", which travels only with this machine's own program"
		}
	}
	return outline.HereOnly
}

func (c *command) closeView() {
	if c.view == nil {
		return
	}
	if summary := c.view.Summary(); !summary.IsEmpty() {
		c.request.Tracker.Update(func(info *api.Job) { info.View = new(api.View(summary)) })
	}
	if note := view.LearntNote(c.view.Lessons.NewlyLearnt()); note != "" {
		c.request.Tracker.Note("%s", note)
	}
	if err := c.view.Close(); err != nil {
		c.dispatcher.Log.Warn("could not remember what a job used", "error", err)
	}
	c.view = nil
}

// watch traces a task that starts here, if that may teach the view or its job asks. It returns what to call when the task has ended.
func (c *command) watch(cmd *exec.Cmd, naming gridlet.Naming, seen gridlet.Observer) (ended func()) {
	ended = func() {}
	if files, job := c.view, seen; files != nil && c.peers.MayUseView() && files.Lessons.WantsLesson() {
		grant := files.Grant(naming).Ticket.Grant
		ended = func() { files.Release(grant) }
		seen = func(path string, use gridlet.Use) {
			if files.Lessons.Learn(path, use&gridlet.Reads != 0, grant); job != nil {
				job(path, use)
			}
		}
	}
	if seen == nil {
		return ended
	}
	release, err := sandbox.Trace(cmd, seen)
	if err != nil {
		return ended
	}
	endLesson := ended
	return func() {
		endLesson()
		release()
	}
}
