package desktop

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/layout"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
	"github.com/kballard/go-shellquote"

	"zing/agent/api"
	"zing/ui/wording"
)

// form turns files and one of an app's presets into jobs.
type form struct {
	*sheet
	app   api.App
	order api.Order
	// outdate drops the answers to what the form said before.
	outdate context.CancelFunc

	fields                           *fyne.Container
	files, output, estimate, command *widget.Label
	presets                          *widget.Select
	preview                          *fyne.Container
	problem                          *notice
	run                              *widget.Button
	typed                            string
}

func showForm(s *shell, app api.App, paths []string) {
	f := &form{
		app: app, order: api.Order{App: app.Name, Paths: paths, Umask: s.umask}, outdate: func() {},
		fields: container.New(layout.NewFormLayout()), problem: newProblem(),
		files:  &widget.Label{Truncation: fyne.TextTruncateEllipsis},
		output: &widget.Label{Truncation: fyne.TextTruncateEllipsis}, estimate: prose(""), command: code(""),
	}
	f.presets = widget.NewSelect(nil, func(string) { f.pick(app.Presets[f.presets.SelectedIndex()]) })
	for _, preset := range app.Presets {
		f.presets.Options = append(f.presets.Options, preset.Name)
	}
	f.preview = column(0,
		container.NewBorder(nil, nil, inset(4, widget.NewIcon(theme.NewDisabledResource(theme.HistoryIcon()))), nil, f.estimate),
		well(withActions(f.command, s.copyButton(func() string { return f.typed }))))
	f.run = primary("Run", f.place)
	f.sheet = s.showSheet(app.Title, column(6, f.fields, f.problem.Container, f.preview), "Cancel", f.run)
	f.onDrop = f.add
	f.presets.SetSelectedIndex(0)
}

func (f *form) add(paths []string) {
	f.order.Paths = slices.Concat(f.order.Paths, paths)
	f.changed()
}

func field(name string, control fyne.CanvasObject) []fyne.CanvasObject {
	return []fyne.CanvasObject{&widget.Label{Text: wording.Printable(name), Importance: widget.LowImportance}, control}
}

// pick lays out the fields of a preset.
func (f *form) pick(preset api.Preset) {
	s, addOne := f.shell, func(path string) { f.add([]string{path}) }
	f.order.Preset, f.order.Values = preset.Name, map[string]string{}
	rows := slices.Concat(
		field("Files", withActions(f.files,
			widget.NewButton("Add file…", func() { s.chooseFile(addOne) }), widget.NewButton("Add folder…", func() { s.chooseFolder(addOne) }))),
		field("Task", column(-4, f.presets, caption(preset.About))))
	for _, parameter := range preset.Parameters {
		rows = append(rows, field(parameter.Label, f.control(parameter))...)
	}
	change := widget.NewButton("Change folder…", func() {
		s.chooseFolder(func(path string) {
			f.order.Folder = path
			f.changed()
		})
	})
	change.Hidden = preset.Beside
	f.fields.Objects = append(rows, field("Result", withActions(f.output, change))...)
	f.fields.Refresh()
	f.changed()
}

func (f *form) control(parameter api.Parameter) fyne.CanvasObject {
	set := func(value string) {
		// A call under way still reads the old map.
		f.order.Values = maps.Clone(f.order.Values)
		f.order.Values[parameter.Name] = value
		f.changed()
	}
	if len(parameter.Choices) > 0 {
		return &widget.Select{Options: parameter.Choices, Selected: parameter.Default, OnChanged: set}
	}
	entry := widget.NewEntry()
	entry.SetText(parameter.Default)
	entry.OnChanged, entry.OnSubmitted = set, func(string) { f.typedKey(fyne.KeyReturn) }
	if parameter.File {
		return withActions(entry, widget.NewButton("Choose…", func() { f.shell.chooseFile(entry.SetText) }))
	}
	return entry
}

// changed asks the agent what the form now means. Run stays off until that is shown.
func (f *form) changed() {
	f.outdate()
	f.run.Disable()
	if len(f.order.Paths) == 0 {
		setText(f.files, "Drop files here")
		f.preview.Hide()
		f.fit()
		return
	}
	var ctx context.Context
	ctx, f.outdate = context.WithCancel(f.ctx)
	setText(f.files, namePaths(f.order.Paths))
	f.fit()
	call(ctx, f.shell, api.Compose, f.order, func(made []api.Submission, err error) {
		defer f.fit()
		if showIf(err == nil, f.preview); err != nil {
			setText(f.output, "")
			f.problem.say(explain(err))
			return
		}
		f.problem.say("")
		f.run.Enable()
		f.describe(made)
		call(ctx, f.shell, api.Plan, made[0], func(forecast api.Forecast, err error) {
			if err != nil {
				setText(f.estimate, "No estimate: "+err.Error())
			} else {
				setText(f.estimate, describeForecast(forecast, len(made)))
			}
			f.fit()
		})
	})
}

func (f *form) describe(made []api.Submission) {
	var outputs []string
	for _, submission := range made {
		outputs = append(outputs, submission.Origin.Output)
	}
	setText(f.output, namePaths(outputs)+", in "+filepath.Base(made[0].Dir))
	setText(f.estimate, "Estimating…")
	f.typed = "zing " + shellquote.Join(made[0].Argv...)
	setText(f.command, f.typed)
}

func describeForecast(forecast api.Forecast, files int) string {
	subject := "Takes"
	if files > 1 {
		subject = fmt.Sprintf("The first of %d files takes", files)
	}
	machines := map[string]bool{}
	for _, cut := range forecast.Gridlets {
		machines[cut.Peer] = true
	}
	switch {
	case forecast.Whole == "":
		return fmt.Sprintf("%s about %s on %s, against %s here alone.", subject,
			wording.Clock(forecast.Seconds), wording.Count(len(machines), "machine"), wording.Clock(forecast.PlainSeconds))
	case forecast.PlainSeconds > 0:
		return fmt.Sprintf("%s about %s on this machine alone: %s.", subject, wording.Clock(forecast.PlainSeconds), forecast.Whole)
	}
	return "Runs on this machine alone: " + forecast.Whole + "."
}

func (f *form) place() {
	f.outdate()
	f.run.Disable()
	call(f.ctx, f.shell, api.Place, f.order, func(ids []string, err error) {
		if err != nil {
			f.changed()
			f.shell.report(err)
			return
		}
		f.close()
		f.shell.jobs.follow(ids)
	})
}
