package desktop

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"net/url"
	"path/filepath"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"zing/agent/api"
	"zing/ui/wording"
)

// jobView shows one job in full.
type jobView struct {
	shell   *shell
	content *container.Scroll
	job     api.Job
	// ctx ends when another job comes into view, or this one changes its state.
	ctx  context.Context
	stop context.CancelFunc
	// asking is true while its details are on their way, and settled once they can't change.
	asking, settled bool
	// stopping is the last question whether to stop it.
	stopping *sheet

	name, state, remark, said    *widget.Label
	progress                     *chart
	pause, resume, cancel, retry *button
	result, folder, watch        *button
	problem                      *notice
	saidCard, sketchCard         *panel
	sketch                       *canvas.Image
	sketched                     []byte
	work                         *workView
	steps                        *stepsView
	files                        *filesView
}

// details are what the stream of jobs leaves out.
type details struct {
	trail        api.Trail
	sketch, said []byte
	files        api.FileNews
}

func newJobView(s *shell) *jobView {
	v := &jobView{
		shell: s, stop: func() {}, name: title(""), state: &widget.Label{Truncation: fyne.TextTruncateEllipsis}, remark: prose(""), said: code(""),
		problem: newProblem(), sketch: &canvas.Image{FillMode: canvas.ImageFillContain}, work: newWorkView(), steps: newStepsView(), files: newFilesView(s),
	}
	v.name.SizeName, v.remark.SizeName = theme.SizeNameSubHeadingText, theme.SizeNameCaptionText
	v.sketch.SetMinSize(fyne.NewSize(0, 190))
	v.progress = newChart(8, func(p painter) { p.progress(v.job) })
	steer := func(text string, icon fyne.Resource, endpoint api.Endpoint[string, api.Nothing]) *button {
		return newIconButton(text, icon, func() { act(s, endpoint, v.job.ID, nil) })
	}
	v.pause, v.resume = steer("Pause", theme.MediaPauseIcon(), api.Pause), steer("Resume", theme.MediaPlayIcon(), api.Resume)
	v.cancel = newIconButton("Cancel job", theme.CancelIcon(), func() {
		id, consequence := v.job.ID, "The work done so far is thrown away."
		if v.job.Batch != nil {
			consequence = "The files that are finished stay, and the rest are left undone."
		}
		v.stopping = s.dialogs.confirm("Stop this job?", consequence, "Keep it", "Stop it", func() { act(s, api.Cancel, id, nil) })
	})
	v.retry = newIconButton("Try again", theme.ViewRefreshIcon(), func() { v.tryAgain(api.Repeat{ID: v.job.ID}) })
	v.result = primary("Open result", func() { act(s, api.Result, v.job.ID, v.openResult) })
	v.folder = newIconButton("Open folder", theme.FolderOpenIcon(), func() { s.openPath(resultFolder(v.job)) })
	v.watch = newIconButton("Play so far", theme.VisibilityIcon(), func() { s.openPath(v.job.Preview) })

	summary := newPanel(inset(8, column(-4, lines(v.name, v.state), inset(8, v.progress), v.remark,
		// Those that appear in mid-run come last, so that none moves from under the pointer.
		inset(8, container.NewHBox(v.result, v.retry, v.pause, v.resume, v.cancel, v.folder, v.watch)))))
	v.saidCard, v.sketchCard = section("What the app said last", well(v.said)), newPanel(inset(12, v.sketch))
	v.content = scrolling(summary, v.problem.Container, v.saidCard, v.sketchCard, v.steps.card, v.files.card, v.work.content)
	return v
}

func (s *shell) openPath(path string) {
	if err := s.app.OpenURL(&url.URL{Scheme: "file", Path: path}); err != nil {
		s.dialogs.report(fmt.Errorf("nothing here can open %s: %w", path, err))
	}
}

func (v *jobView) openResult(product api.Product) {
	s := v.shell
	if product.Path != "" {
		s.openPath(product.Path)
		return
	}
	s.dialogs.showSheet("What it printed", well(code(printableLines(product.Printed))), "Close")
}

func (v *jobView) tryAgain(wish api.Repeat) {
	s := v.shell
	act(s, api.Retry, wish, func(repeated api.Repeated) {
		if len(repeated.Exists) == 0 {
			s.jobs.follow(repeated.IDs[0])
			return
		}
		s.dialogs.confirm("Replace "+namePaths(repeated.Exists)+"?", "The job writes over what is there now.", "Keep it", "Replace", func() {
			v.tryAgain(api.Repeat{ID: wish.ID, Replace: true})
		})
	})
}

func (v *jobView) show(job api.Job) {
	before := v.job
	if v.job = job; job.ID != before.ID {
		v.work.trail, v.sketched = api.Trail{}, nil
		v.files.reset(job.ID)
		v.sketchCard.Hide()
		v.content.ScrollToTop()
	}
	if v.stopping != nil && job.State.Ended() {
		v.stopping.close()
	}
	setText(v.name, jobName(job))
	setText(v.state, standing(job))
	setText(v.remark, remark(job))
	running := job.State == api.Running
	showIf(running && job.Whole == "", v.pause)
	showIf(job.State == api.Paused, v.resume)
	showIf(running && job.Preview != "" && job.Gridlets > 0, v.watch)
	showIf(!job.State.Ended(), v.cancel)
	showIf(job.State == api.Done && job.Batch == nil, v.result)
	showIf(job.State.Ended() && job.State != api.Done, v.retry)
	showIf(job.State.Ended() && job.Batch == nil || job.Batch != nil && job.Batch.Done+job.Batch.Skipped > 0, v.folder)
	if job.ID != before.ID || job.State != before.State {
		v.stop()
		v.ctx, v.stop = context.WithCancel(v.shell.ctx)
		v.asking, v.settled = false, false
		v.showFailure(nil)
		v.work.show(job)
		v.content.Refresh()
	}
	if !v.asking && !v.settled {
		v.progress.Refresh()
		v.ask()
	}
}

func resultFolder(job api.Job) string {
	switch {
	case job.Batch != nil:
		return job.Batch.Folder
	case job.Origin != nil:
		return filepath.Dir(job.Origin.Output)
	}
	return job.Dir
}

func remark(job api.Job) string {
	if batch := job.Batch; batch != nil && batch.Files > 0 {
		return wording.BatchOutcome(*batch) + ". The results are in " + filepath.Base(batch.Folder) + "."
	}
	text := "Started " + job.Started.Local().Format("Mon 2 Jan 15:04") + ", in " + filepath.Base(resultFolder(job)) + "."
	if job.Origin != nil {
		text = job.Origin.Order.Preset + ", from " + filepath.Base(job.Origin.Order.Paths[0]) + ". " + text
	}
	if job.Whole != "" && job.State != api.Failed && job.Calls == 0 {
		text += " Not shared: " + job.Whole + "."
	}
	return text
}

func (v *jobView) ask() {
	ctx, client, job := v.ctx, v.shell.client, v.job
	mark := api.TrailMark{ID: job.ID, Edition: v.work.trail.Edition, Done: len(v.work.trail.Done)}
	v.asking = true
	fileMark := v.files.files.Mark
	inBackground(ctx, v.shell, func() (details, error) { return fetchDetails(ctx, client, job, mark, fileMark) }, func(got details, err error) {
		if v.asking = false; err != nil {
			return
		}
		v.settled = job.State != api.Running
		v.work.extend(got.trail)
		v.work.show(v.job)
		v.steps.show(v.job.Steps)
		v.showFailure(got.said)
		v.showSketch(got.sketch)
		if v.files.extend(got.files) || v.settled {
			v.content.Refresh()
		}
	})
}

func fetchDetails(ctx context.Context, client *api.Client, job api.Job, mark api.TrailMark, fileMark api.FileMark) (got details, err error) {
	if got.trail, err = api.Gridlets.Call(ctx, client, mark); err != nil {
		return got, err
	}
	if job.Batch != nil {
		got.files, err = api.BatchFiles.Call(ctx, client, fileMark)
		return got, err
	}
	if job.State != api.Failed {
		got.sketch, err = api.Thumbnail.Call(ctx, client, job.ID)
		return got, err
	}
	const kept = 2048
	err = api.Follow.Call(ctx, client, api.Following{ID: job.ID, Once: true}, func(event api.Event) error {
		got.said = append(got.said, event.Stderr...)
		got.said = got.said[max(0, len(got.said)-kept):]
		return nil
	})
	return got, err
}

func (v *jobView) showFailure(said []byte) {
	const mostLines = 8
	job, last := v.job, lastLines(said, 1)
	switch {
	case job.State != api.Failed, ranThrough(job):
		v.problem.say("")
	case job.Error != "":
		v.problem.say(sentence(job.Error))
	case last != "":
		v.problem.say(fmt.Sprintf("%s could not finish: %s", job.Command[0], last))
	default:
		v.problem.say(fmt.Sprintf("%s could not finish, and ended with code %d.", job.Command[0], job.Exit))
	}
	if showIf(last != "", v.saidCard); last != "" {
		v.said.SetText(lastLines(said, mostLines))
	}
}

func (v *jobView) showSketch(encoded []byte) {
	if bytes.Equal(encoded, v.sketched) {
		return
	}
	if picture, err := png.Decode(bytes.NewReader(encoded)); err == nil {
		// The parts that are yet to come are transparent, so a wash shows where they will go.
		whole := image.NewRGBA(picture.Bounds())
		draw.Draw(whole, whole.Rect, image.NewUniform(faded(moodAway.color(), 0x40)), image.Point{}, draw.Src)
		draw.Draw(whole, whole.Rect, picture, whole.Rect.Min, draw.Over)
		v.sketched, v.sketch.Image = encoded, whole
		v.sketchCard.Show()
		v.content.Refresh()
	}
}
