package desktop

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/layout"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"zing/agent/api"
	"zing/ui/wording"
)

const (
	// mostRows bounds the machines that get a timeline.
	mostRows  = 32
	mostLanes = 8
	nameWidth = 160
	// unfinished is the opacity of a gridlet that is still out.
	unfinished = 0x60
)

// workView shows a job's gridlets: all of them in a strip, and each machine's along the time.
type workView struct {
	content *fyne.Container
	job     api.Job
	trail   api.Trail

	pieces       *panel
	strip        *chart
	summary, end *widget.Label
	rows         []*peerRow
	table, axis  *fyne.Container
}

type peerRow struct {
	name, share, why *widget.Label
	timeline         *chart
}

func newWorkView() *workView {
	v := &workView{summary: tag(""), end: tag(""), table: column(-2)}
	v.strip = newChart(30, v.paintStrip)
	v.axis = container.NewHBox(strut(nameWidth, 0), tag("0 s"), layout.NewSpacer(), v.end)
	v.pieces = newPanel(inset(8, column(-6, withActions(title("Pieces"), v.summary), inset(8, v.strip))))
	v.content = column(10, v.pieces, section("Who did the work", v.table, v.axis))
	return v
}

func (v *workView) extend(more api.Trail) {
	if more.Edition == v.trail.Edition {
		more.Done = append(v.trail.Done, more.Done...)
	}
	v.trail = more
}

func (v *workView) show(job api.Job) {
	if v.job = job; job.State != api.Running {
		v.trail.Out = nil
	}
	showIf(job.Whole == "" && job.Units > 0, v.content)
	showIf(job.Batch == nil, v.pieces)
	setText(v.summary, wording.Count(job.Units, job.Unit)+", "+wording.Count(job.Gridlets, "piece")+" done")
	setText(v.end, wording.Duration(job.Seconds))
	v.strip.Refresh()
	timed := len(v.trail.Done) > 0 || job.Gridlets == 0 || job.State == api.Running
	showIf(timed, v.axis)
	for len(v.rows) < min(len(job.Peers), mostRows) {
		v.addRow()
	}
	for i, row := range v.rows {
		if showIf(i < len(job.Peers), v.table.Objects[i]); i >= len(job.Peers) {
			continue
		}
		peer := job.Peers[i]
		setText(row.name, wording.PeerName(peer))
		setText(row.share, share(peer, job))
		setText(row.why, sentence(peer.Why))
		showIf(peer.Gridlets == 0 && peer.Running == 0, row.why)
		showIf(timed, row.timeline)
		row.timeline.Refresh()
	}
}

func (v *workView) addRow() {
	index := len(v.rows)
	row := &peerRow{name: title(""), share: caption(""), why: caption(""), timeline: newChart(26, func(p painter) { v.paintTimeline(p, index) })}
	who := container.NewStack(strut(nameWidth, 0), container.NewBorder(nil, nil, newDot(seriesColor(index)).leading(), nil, column(-17, row.name, row.share)))
	v.rows = append(v.rows, row)
	v.table.Add(container.NewBorder(nil, nil, who, nil, inset(8, container.NewStack(row.timeline, row.why))))
}

// colors gives each gridlet that of its machine.
func (v *workView) colors() func(api.Gridlet) color.NRGBA {
	index, failed := map[string]int{}, faded(theme.Color(theme.ColorNameError), 0xff)
	for i, peer := range v.job.Peers {
		index[peer.ID] = i
	}
	return func(g api.Gridlet) color.NRGBA {
		if g.Failed {
			return failed
		}
		if i, known := index[g.Peer]; known {
			return seriesColor(i)
		}
		return seriesColor(len(index))
	}
}

func (v *workView) paintStrip(p painter) {
	p.box(0, 0, 1, 1, theme.Color(colorTrack))
	units, colorOf := float64(max(1, v.job.Units)), v.colors()
	done := v.trail.Done
	// Where the agent no longer has every gridlet, each machine's share stands for its own.
	if len(done) < v.job.Gridlets && (v.job.State != api.Running || len(v.job.Steps) > 0 || len(done) == api.MaxTrail) {
		done = nil
		var block api.Gridlet
		for _, peer := range v.job.Peers {
			block.Peer, block.From, block.To = peer.ID, block.To, block.To+peer.Units
			done = append(done, block)
		}
	}
	for _, g := range v.trail.Out {
		p.block(float64(g.From)/units, 0, float64(g.To)/units, 1, faded(colorOf(g), unfinished))
	}
	for _, g := range done {
		p.block(float64(g.From)/units, 0, float64(g.To)/units, 1, colorOf(g))
	}
}

// paintTimeline puts gridlets that ran at once in lanes of their own.
func (v *workView) paintTimeline(p painter, index int) {
	p.box(0, 0, 1, 1, theme.Color(colorTrack))
	if index >= len(v.job.Peers) {
		return
	}
	type bar struct {
		api.Gridlet
		running bool
	}
	var own []bar
	seconds := max(v.job.Seconds, 1e-3)
	for i, g := range slices.Concat(v.trail.Done, v.trail.Out) {
		if seconds = max(seconds, g.Start+g.Seconds); g.Peer == v.job.Peers[index].ID && g.Seconds > 0 {
			own = append(own, bar{g, i >= len(v.trail.Done)})
		}
	}
	slices.SortFunc(own, func(a, b bar) int { return cmp.Compare(a.Start, b.Start) })
	var ends []float64
	most := min(max(2, v.job.Peers[index].Slots), mostLanes)
	lanes := make([]int, len(own))
	for i, g := range own {
		// A tenth of overlap is put down to the clocks.
		lanes[i] = slices.IndexFunc(ends, func(end float64) bool { return end <= g.Start+g.Seconds/10 })
		switch {
		case lanes[i] >= 0:
		case len(ends) < most:
			lanes[i], ends = len(ends), append(ends, 0)
		default:
			lanes[i] = i % most
		}
		ends[lanes[i]] = g.Start + g.Seconds
	}
	count, colorOf := float64(len(ends)), v.colors()
	for i, g := range own {
		fill := colorOf(g.Gridlet)
		if g.running {
			fill.A = unfinished
		}
		p.block(g.Start/seconds, float64(lanes[i])/count, (g.Start+g.Seconds)/seconds, float64(lanes[i]+1)/count, fill)
	}
}

// share says what one machine has done for a job.
func share(peer api.JobPeer, job api.Job) string {
	switch {
	case peer.Gridlets > 0 && job.Batch != nil && job.Gridlets <= job.Units:
		return wording.Count(peer.Gridlets, "file")
	case peer.Gridlets > 0 && job.Batch != nil:
		return wording.Count(peer.Gridlets, "piece")
	case peer.Gridlets > 0:
		return fmt.Sprintf("%d%%, %s", (100*peer.Units+job.Units/2)/max(1, job.Units), wording.Count(peer.Gridlets, "piece"))
	case peer.Running > 0 && job.State == api.Running:
		return "Working"
	}
	return "Nothing done"
}
