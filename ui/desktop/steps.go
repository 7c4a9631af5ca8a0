package desktop

import (
	"fmt"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"

	"zing/agent/api"
	"zing/ui/wording"
)

const (
	// mostSteps bounds the boxes of a graph, which is unreadable well before that.
	mostSteps                      = 100
	stepWidth, stepHeight, stepGap = 132, 50, 28
)

// stepsView draws a flow's steps, each to the right of those that it needs.
type stepsView struct {
	card   *panel
	steps  []api.Step
	scroll *container.Scroll
}

func newStepsView() *stepsView {
	v := &stepsView{scroll: container.NewHScroll(strut(0, 0))}
	v.card = section("Steps", inset(8, v.scroll))
	v.card.Hide()
	return v
}

func (v *stepsView) show(steps []api.Step) {
	keep(&v.steps, v.draw)(steps[:min(len(steps), mostSteps)])
}

func (v *stepsView) draw() {
	var links, boxes []fyne.CanvasObject
	var size fyne.Size
	columns, rows, places := map[string]int{}, map[int]int{}, map[string]fyne.Position{}
	for _, step := range v.steps {
		column := 0
		for _, need := range step.Needs {
			column = max(column, columns[need]+1)
		}
		place := fyne.NewPos(float32(column*(stepWidth+stepGap)), float32(rows[column]*(stepHeight+stepGap/3)))
		columns[step.Name], places[step.Name] = column, place
		rows[column]++
		for _, need := range step.Needs {
			link := canvas.NewLine(theme.Color(theme.ColorNameInputBorder))
			link.Position1, link.Position2, link.StrokeWidth = places[need].AddXY(stepWidth, stepHeight/2), place.AddXY(0, stepHeight/2), 1.5
			links = append(links, link)
		}
		box := stepBox(step)
		box.Move(place)
		box.Resize(fyne.NewSize(stepWidth, stepHeight))
		boxes, size = append(boxes, box), size.Max(place.AddXY(stepWidth, stepHeight+stepGap/3))
	}
	v.scroll.Content = container.NewStack(strut(size.Width, size.Height), container.NewWithoutLayout(slices.Concat(links, boxes)...))
	v.scroll.SetMinSize(fyne.NewSize(0, size.Height))
	showIf(len(v.steps) > 0, v.card)
	v.card.Refresh()
}

func stepBox(step api.Step) *panel {
	state, edge := sentence(string(step.State)), theme.ColorNameSeparator
	switch step.State {
	case api.Running:
		state, edge = fmt.Sprintf("Running, %d%%", int(100*step.Fraction)), theme.ColorNamePrimary
	case api.Done:
		state, edge = "Done in "+wording.Duration(step.Seconds), theme.ColorNameSuccess
	case api.Failed:
		edge = theme.ColorNameError
	}
	box := well(column(-17, title(step.Name), caption(state)))
	box.edge = edge
	return box
}
