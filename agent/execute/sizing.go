package execute

import (
	"cmp"
	"runtime"
	"time"

	"zing/agent/lease"
	"zing/agent/pool"
	"zing/gridlet"
	"zing/gridlet/outputs"
	"zing/gridlet/placement"
	"zing/gridlet/schedule"
)

// Sizing fits a job's gridlets to machines' slots, and estimates how long it would take.
type Sizing struct {
	Outline gridlet.Outline
	Needs   placement.Needs
	// Pieces is the least that the user asks for, and Verify the share of them to run twice.
	Pieces int
	Verify float64
}

// Forecast is how the job should go on the machines that would take it now, or with only, on that one.
func (z *Sizing) Forecast(status pool.Status, only string) schedule.Forecast {
	var donors []schedule.Donor
	width := z.width(status)
	for _, m := range status.Machines {
		if m.Slots > 0 && (only == "" || only == m.Known.ID) {
			donors = append(donors, z.donor(m, width))
		}
	}
	return schedule.Estimate(z.scheduleConfig(), donors)
}

// Threads is how many each gridlet would get on a machine.
func (z *Sizing) Threads(status pool.Status, m pool.Machine) int {
	_, threads := z.lanes(m, z.width(status))
	return threads
}

// PlainTime is how long the plain command should take here.
func (z *Sizing) PlainTime(status pool.Status) time.Duration {
	speed := cmp.Or(status.Here.Speed, 1)
	if z.Outline.Threaded {
		speed *= threadGain(runtime.GOMAXPROCS(0))
	}
	seconds := z.Outline.Startup + z.Outline.Idle + z.Outline.Cost(gridlet.Span{To: z.Outline.Units}).CPU/speed
	return time.Duration(min(seconds, 1e9) * float64(time.Second))
}

// MostPieces is how many the job can be cut into at no cost to its result.
func (z *Sizing) MostPieces() int {
	pieces := z.Outline.Units / max(1, z.Outline.MinUnits)
	return min(pieces, cmp.Or(z.Outline.MaxPieces, pieces))
}

// salvages reports whether the finished start of a stopped piece is kept. A second run of it would not compare.
func (z *Sizing) salvages() bool { return z.Outline.Salvageable && z.Verify == 0 }

// threadGain is how much faster an app's own threads make it. They never scale fully.
func threadGain(threads int) float64 { return 1 + 0.75*float64(threads-1) }

func (z *Sizing) scheduleConfig() schedule.Config {
	config := schedule.Config{Shape: z.Outline.Shape, Pieces: z.Pieces}
	for _, file := range z.Outline.Shared {
		// Even empty files have to be announced before a donor is ready.
		config.SharedBytes += 1 + outputs.Stat(file.Path).Size
	}
	return config
}

// width is the slots that each gridlet gets: one, unless the job has too few pieces to fill them all.
func (z *Sizing) width(status pool.Status) int {
	if z.Needs.Cores > 0 {
		return z.Needs.Cores
	}
	// An app's output can depend on its threads, and verified pieces have to repeat.
	if !z.Outline.Threaded || z.Verify > 0 {
		return 1
	}
	// Two rounds of pieces let the second even out the first.
	lanes := max(1, max(z.MostPieces(), z.Pieces)/2)
	slots := 0
	for _, m := range status.Machines {
		slots += m.Slots
	}
	return max(1, (slots+lanes-1)/lanes)
}

// overlap is how many gridlets share one of a machine's slots, as the scheduler sees it.
func (z *Sizing) overlap(m pool.Machine) int {
	if z.Outline.Idle > 0 {
		return 1 // The donor's further lanes only bridge one piece's end and the next one's start.
	}
	return max(1, m.Overlap)
}

func (z *Sizing) lanes(m pool.Machine, width int) (lanes, threads int) {
	return lease.Lanes(m.Slots, width, z.overlap(m))
}

// laneGain is the speed of one of a machine's lanes, in slots.
func (z *Sizing) laneGain(m pool.Machine, width int) float64 {
	_, threads := z.lanes(m, width)
	return threadGain(threads) / float64(z.overlap(m))
}

// donor describes a machine to the scheduler, whose slots are lanes.
func (z *Sizing) donor(m pool.Machine, width int) schedule.Donor {
	d := m.Known
	d.Slots, _ = z.lanes(m, width)
	d.Local, d.Grant = m.Local, m.Grant
	if gain := z.laneGain(m, width); gain != 1 {
		d.Speed = cmp.Or(d.Speed, 1) * gain
	}
	if z.Needs.Together {
		d.Bandwidth = 0 // Each task needs its own slot, however slow the link.
	}
	return d
}
