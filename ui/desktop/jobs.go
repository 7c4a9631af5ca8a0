package desktop

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
	"github.com/kballard/go-shellquote"

	"zing/agent/api"
	"zing/ui/wording"
)

const (
	// keptJobs is how many ended jobs the list holds.
	keptJobs = 200
	// noticeAfter spares those who use the terminal a notification for every short command.
	noticeAfter = 30
	// drawEvery leaves the processor to the job, where there is no graphics card to draw with.
	drawEvery = 400 * time.Millisecond
)

// jobsPage lists the jobs, newest first, beside the chosen one.
type jobsPage struct {
	page
	shell *shell
	jobs  []api.Job
	// chosen is the id of the job in view, which may not have been heard of yet.
	chosen      string
	drawn       time.Time
	list        *widget.List
	view        *jobView
	empty, full fyne.CanvasObject
}

func newJobsPage(s *shell) *jobsPage {
	p := &jobsPage{shell: s, view: newJobView(s)}
	p.list = widget.NewList(func() int { return len(p.jobs) }, newJobRow, func(i int, row fyne.CanvasObject) { row.(*jobRow).show(p.jobs[i]) })
	p.list.HideSeparators = true
	p.list.OnSelected = func(i int) {
		p.chosen = p.jobs[i].ID
		p.view.show(p.jobs[i])
	}
	p.empty = emptyState(theme.ListIcon(), "No jobs yet", "Drop files on a task, and watch the work here.",
		primary("Pick a task", func() { s.open(&s.tasks.page) }))
	p.full = container.NewBorder(nil, nil, container.NewStack(strut(230, 0), p.list), nil, p.view.content)
	p.full.Hide()
	p.page = page{
		name: "Jobs", icon: theme.ListIcon(), refresh: p.redraw,
		content: framed("Jobs", "What you have started, here or in a terminal.", container.NewStack(p.empty, p.full)),
	}
	return p
}

func (p *jobsPage) index(id string) int {
	return slices.IndexFunc(p.jobs, func(job api.Job) bool { return job.ID == id })
}

func (p *jobsPage) running() (count int) {
	for _, job := range p.jobs {
		if job.State == api.Running {
			count++
		}
	}
	return count
}

// forgetUnended drops what a restarted agent may not know. It sends again those that it does.
func (p *jobsPage) forgetUnended() {
	p.jobs = slices.DeleteFunc(p.jobs, func(job api.Job) bool { return !job.State.Ended() })
}

// dropWithdrawn removes jobs that the agent has forgotten without an end, as when a terminal submits one again.
func (p *jobsPage) dropWithdrawn(unended int) {
	if p.running() <= unended {
		return
	}
	asked := time.Now()
	poll(p.shell, api.Jobs, api.Nothing{}, func(known []api.Job) {
		p.jobs = slices.DeleteFunc(p.jobs, func(job api.Job) bool {
			return job.Started.Before(asked) && !slices.ContainsFunc(known, func(other api.Job) bool { return other.ID == job.ID })
		})
		if p.index(p.chosen) < 0 {
			p.chosen = ""
		}
		p.list.Refresh()
	})
}

func (p *jobsPage) changed(job api.Job) {
	var before api.State
	at := p.index(job.ID)
	if at >= 0 {
		before, p.jobs[at] = p.jobs[at].State, job
	} else {
		p.jobs = slices.Insert(p.jobs, 0, job)
		if last := len(p.jobs) - 1; last >= keptJobs && p.jobs[last].State.Ended() {
			p.jobs = p.jobs[:last]
		}
	}
	if before != job.State {
		p.shell.showStatus(p.shell.status)
	}
	if job.State.Ended() && (before == api.Running || before == "" && job.Started.After(p.shell.opened)) {
		p.announce(job)
	}
	if s := p.shell; s.visible && s.current == &p.page && (before != job.State || time.Since(p.drawn) > drawEvery) {
		p.redraw()
	}
}

// announce notifies of a job's end.
func (p *jobsPage) announce(job api.Job) {
	if job.State == api.Cancelled || job.Origin == nil && job.Batch == nil && job.Seconds < noticeAfter {
		return
	}
	text := standing(job)
	if ranThrough(job) {
		text = wording.BatchOutcome(*job.Batch) + ", in " + wording.Duration(job.Seconds)
	}
	p.shell.announce(wording.Printable(jobName(job)), text)
}

// ranThrough tells a batch that has come to the end of its files, though some may have failed.
func ranThrough(job api.Job) bool {
	return job.State.Ended() && job.Batch != nil && job.Batch.Files > 0 && job.Batch.Left() == 0
}

// follow shows a job that was just placed.
func (p *jobsPage) follow(id string) {
	p.chosen = id
	if s := p.shell; s.window.Content() != s.frame {
		s.window.SetContent(s.frame)
	}
	p.shell.open(&p.page)
}

func (p *jobsPage) redraw() {
	p.drawn = time.Now()
	if some := len(p.jobs) > 0; some != p.full.Visible() {
		showIf(!some, p.empty)
		showIf(some, p.full)
		p.content.Refresh()
	}
	p.list.Refresh()
	if len(p.jobs) == 0 {
		return
	}
	if p.chosen == "" {
		p.chosen = p.jobs[0].ID
	}
	if at := p.index(p.chosen); at >= 0 {
		p.list.Select(at)
		p.view.show(p.jobs[at])
	}
}

func jobName(job api.Job) string {
	if job.Batch != nil {
		return job.Batch.Source + ": " + job.Batch.Preset
	}
	if job.Origin != nil {
		return filepath.Base(job.Origin.Output)
	}
	const mostWords = 40
	// The braces of a sweep need no quoting.
	return strings.ReplaceAll(shellquote.Join(job.Command[:min(len(job.Command), mostWords)]...), `\{`, "{")
}

// standing says in a line how a job stands.
func standing(job api.Job) string {
	percent := fmt.Sprintf("%d%%", min(99, int(100*job.Fraction)))
	switch {
	case job.State == api.Done && job.PlainSeconds-job.Seconds >= 1:
		return "Done in " + wording.Duration(job.Seconds) + ", saving about " + wording.Duration(job.PlainSeconds-job.Seconds)
	case job.State == api.Done:
		return "Done in " + wording.Duration(job.Seconds)
	case job.State == api.Failed && ranThrough(job):
		return fmt.Sprintf("%d of %s failed", job.Batch.Failed, wording.Count(job.Batch.Files, "file"))
	case job.State == api.Paused:
		return "Paused at " + percent
	case job.State != api.Running:
		return sentence(string(job.State))
	case job.Waiting:
		return "Waiting for its turn"
	case job.Calls > 0:
		return "Running, " + wording.Count(job.Calls, "call") + " so far"
	case job.Whole != "":
		return "Running here for " + wording.Duration(max(job.Seconds, time.Since(job.Started).Seconds()))
	case job.SecondsLeft > 0:
		return percent + ", " + wording.Duration(job.SecondsLeft) + " left"
	case job.Units == 0:
		return "Starting"
	}
	return percent
}

// jobRow is a job in the list.
type jobRow struct {
	widget.BaseWidget
	icon        *widget.Icon
	name, state *widget.Label
	shown       api.State
}

func newJobRow() fyne.CanvasObject {
	row := &jobRow{icon: widget.NewIcon(nil), name: title(""), state: caption("")}
	row.ExtendBaseWidget(row)
	return row
}

func (r *jobRow) CreateRenderer() fyne.WidgetRenderer {
	return widget.NewSimpleRenderer(container.NewBorder(nil, nil, container.NewHBox(strut(4, 0), r.icon), nil, lines(r.name, r.state)))
}

func (r *jobRow) show(job api.Job) {
	setText(r.name, jobName(job))
	job.PlainSeconds = 0 // A row has no room for the time saved.
	setText(r.state, standing(job))
	if r.shown != job.State {
		r.shown = job.State
		r.icon.SetResource(stateIcon(job.State))
	}
}

func stateIcon(state api.State) fyne.Resource {
	switch state {
	case api.Running:
		return theme.NewPrimaryThemedResource(theme.MediaPlayIcon())
	case api.Waiting:
		return theme.NewDisabledResource(theme.MoreHorizontalIcon())
	case api.Unchanged:
		return theme.NewDisabledResource(theme.ConfirmIcon())
	case api.Paused:
		return theme.NewDisabledResource(theme.MediaPauseIcon())
	case api.Done:
		return theme.NewSuccessThemedResource(theme.ConfirmIcon())
	case api.Failed:
		return theme.NewErrorThemedResource(theme.ErrorIcon())
	}
	return theme.NewDisabledResource(theme.CancelIcon())
}
