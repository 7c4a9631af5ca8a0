package submit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"zing/agent/api"
	"zing/formats/thumbnail"
)

// keptTrails is how many ended jobs keep their gridlets.
const keptTrails = 20

// Trail returns a job's gridlets after the mark.
func (m *Manager) Trail(mark api.TrailMark) (api.Trail, error) {
	j, err := m.find(mark.ID)
	if err != nil {
		return api.Trail{}, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	trail := j.trail
	if mark.Edition == trail.Edition {
		trail.Done = trail.Done[min(max(0, mark.Done), len(trail.Done)):]
	}
	if trail.Done = slices.Clone(trail.Done); j.info.State != api.Running {
		trail.Out = nil
	}
	return trail, nil
}

// Sketch returns a small PNG of the image that a job is making, or has made.
func (m *Manager) Sketch(ctx context.Context, id string) ([]byte, error) {
	j, err := m.find(id)
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	sketcher, info := j.sketcher, j.info
	j.mu.Unlock()
	if sketcher != nil {
		return sketcher.Sketch(), nil
	}
	var whole thumbnail.Thumbnail
	if info.State == api.Done {
		if product, err := m.Result(ctx, id); err == nil && product.Path != "" {
			whole.Add(thumbnail.Part{Path: product.Path, Bottom: 1})
		}
	}
	return whole.PNG(), nil
}

// clearTrail begins a new edition. Editions are times, so that none repeats after a restart.
func (j *job) clearTrail() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.trail = api.Trail{Edition: newEdition()}
}

// trace adds a settled piece to the job's trail, or with -1 takes it back.
func (r *run) trace(p piece, sign int) {
	j := r.job
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case sign < 0:
		j.trail.Edition = newEdition()
		j.trail.Done = slices.DeleteFunc(j.trail.Done, func(g api.Gridlet) bool { return g.Span == p.Span })
	case len(j.trail.Done) < api.MaxTrail:
		j.trail.Done = append(j.trail.Done, api.Gridlet{
			Span: p.Span, Peer: p.Result.Peer, Failed: p.Failed,
			Start: p.Result.Started.Sub(j.info.Started).Seconds(), Seconds: p.Result.Elapsed.Seconds(),
		})
	}
}

func newEdition() int { return int(time.Now().UnixMicro()) }

// out lists the gridlets that machines have now.
func (r *run) out() []api.Gridlet {
	started := r.job.snapshot().Started
	gridlets := make([]api.Gridlet, 0, len(r.split.attempts))
	for _, a := range r.split.attempts {
		g := api.Gridlet{Span: a.span, Peer: a.member.ID}
		if !a.began.IsZero() {
			g.Start, g.Seconds = a.began.Sub(started).Seconds(), time.Since(a.began).Seconds()
		}
		gridlets = append(gridlets, g)
	}
	slices.SortFunc(gridlets, func(a, b api.Gridlet) int { return cmp.Or(a.From-b.From, cmp.Compare(a.Peer, b.Peer)) })
	return gridlets
}
