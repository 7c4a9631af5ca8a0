package submit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"zing/agent/api"
	"zing/gridlet"
	"zing/gridlet/schedule"
)

// Plan says what a submission would do, and runs none of it.
func (m *Manager) Plan(ctx context.Context, submission api.Submission) (api.Forecast, error) {
	forecast := api.Forecast{Shared: []string{}, Gridlets: []api.ForecastCut{}, Peers: []api.JobPeer{}}
	if err := m.admit(&submission); err != nil {
		return forecast, err
	}
	j := m.newJob(api.Job{ID: strings.ToLower(rand.Text()[:8])}, &submission)
	defer os.RemoveAll(j.dir)
	if submission.Flow != nil {
		err := m.forecastFlow(ctx, j, submission, &forecast)
		return forecast, err
	}
	r, err := m.newRun(ctx, j, submission)
	defer r.close()
	if err == nil {
		err = r.forecast(&forecast)
	}
	var whole *wholeJob
	if errors.As(err, &whole) {
		forecast.Whole, err = whole.Why, nil
	}
	return forecast, err
}

func (r *run) forecast(forecast *api.Forecast) error {
	if err := r.prepare(); err != nil {
		return err
	}
	if err := r.pump(func() bool { return r.pending() == 0 }); err != nil {
		return err
	}
	forecast.Unit, forecast.Units, forecast.Peers = r.outline.Unit, r.outline.Units, r.peers()
	forecast.PlainSeconds = r.plainTime().Seconds()
	if r.Each == nil && !r.mustShare() {
		if forecast.Whole = r.whyNotShare(); forecast.Whole != "" {
			return nil
		}
	}
	for _, file := range r.outline.Shared {
		forecast.Shared = append(forecast.Shared, file.Path)
	}
	width := r.width()
	estimate := r.estimate(r.donors(width))
	forecast.Seconds = estimate.Makespan.Seconds()
	const commandsShown = 16
	for i, cut := range estimate.Cuts {
		entry := api.ForecastCut{Span: cut.Span, Peer: cut.Donor}
		if i < commandsShown {
			_, threads := r.crew.byID[cut.Donor].terms.Lanes(width)
			piece, err := r.work.Cut(r.ctx, cut.Span, threads)
			if err != nil {
				return err
			}
			entry.Command = piece.Command.Argv
		}
		forecast.Gridlets = append(forecast.Gridlets, entry)
	}
	return nil
}

func (r *run) scheduleConfig() schedule.Config {
	return schedule.Config{Shape: r.outline.Shape, Pieces: r.Pieces, SharedBytes: r.sharedBytes()}
}

func (r *run) estimate(donors []schedule.Donor) schedule.Forecast {
	return schedule.Estimate(r.scheduleConfig(), donors)
}

// plainTime is how long the plain command should take here.
func (r *run) plainTime() time.Duration {
	speed := cmp.Or(r.standing.recall(r.Membership.Self().String(), r.outline.App).Speed, 1)
	if r.outline.Threaded {
		speed *= threadGain(runtime.GOMAXPROCS(0))
	}
	seconds := r.outline.Startup + r.outline.Idle + r.outline.Cost(gridlet.Span{To: r.outline.Units}).CPU/speed
	return time.Duration(min(seconds, 1e9) * float64(time.Second))
}

// measuredPlainTime is the plain command's seconds here, by the speeds seen in this run.
func (r *run) measuredPlainTime() float64 {
	seconds := r.split.scheduler.Worth(gridlet.Span{To: r.outline.Units})
	// That is the time on one lane, which may have several threads or a part of a slot.
	if at := slices.IndexFunc(r.crew.members, func(m *member) bool { return m.Local && m.Slots > 0 }); at >= 0 {
		seconds *= laneGain(r.crew.members[at], r.split.width)
	}
	if r.outline.Threaded {
		seconds /= threadGain(runtime.GOMAXPROCS(0))
	}
	return seconds
}

// threadGain is how much faster an app's own threads make it. They never scale fully.
func threadGain(threads int) float64 { return 1 + 0.75*float64(threads-1) }

// width is the slots that each gridlet gets: one, unless the job has too few pieces to fill them all.
func (r *run) width() int {
	if r.Needs.Cores > 0 {
		return r.Needs.Cores
	}
	// An app's output can depend on its threads, and verified pieces have to repeat.
	if !r.outline.Threaded || r.Verify > 0 {
		return 1
	}
	// Two rounds of pieces let the second even out the first.
	lanes := max(1, max(r.mostPieces(), r.Pieces)/2)
	slots := 0
	for _, m := range r.crew.members {
		slots += m.Slots
	}
	return max(1, (slots+lanes-1)/lanes)
}

// mostPieces is how many the job can be cut into at no cost to its result.
func (r *run) mostPieces() int {
	pieces := r.outline.Units / max(1, r.outline.MinUnits)
	return min(pieces, cmp.Or(r.outline.MaxPieces, pieces))
}

func (r *run) donors(width int) []schedule.Donor {
	var donors []schedule.Donor
	for _, m := range r.crew.members {
		if m.link != nil && m.Slots > 0 && !r.passedOver(m) {
			donors = append(donors, r.donor(m, width))
		}
	}
	return donors
}

// donor describes a member to the scheduler, whose slots are the lease's lanes.
func (r *run) donor(m *member, width int) schedule.Donor {
	d := r.standing.recall(m.ID, r.outline.App)
	d.Slots, _ = m.terms.Lanes(width)
	d.Local, d.Grant = m.Local, m.terms.Grant
	d.Engaged = r.ration.rationed && m.offered.Pool >= max(1, r.Needs.Cores)
	if gain := laneGain(m, width); gain != 1 {
		d.Speed = cmp.Or(d.Speed, 1) * gain
	}
	if r.Needs.Together {
		d.Bandwidth = 0 // Each task needs its own slot, however slow the link.
	}
	return d
}

// laneGain is the speed of one of a member's lanes, in slots.
func laneGain(m *member, width int) float64 {
	_, threads := m.terms.Lanes(width)
	return threadGain(threads) / float64(max(1, m.terms.Overlap))
}

// speedsPerSlot is what the scheduler measured, in terms that hold for a job of another width.
func (r *run) speedsPerSlot() []schedule.DonorStatus {
	donors := r.split.scheduler.Status(r.now()).Donors
	for i, donor := range donors {
		donors[i].Speed /= laneGain(r.crew.byID[donor.ID], r.split.width)
	}
	return donors
}
