//go:build live

package live

import (
	"image"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"zing/agent/api"
)

// newBench is a session with a tray, and an agent that is past the first run.
func newBench(b *testing.B) (*session, *api.Client) {
	s := newSession(b)
	s.addBus()
	s.addPanel()
	me, _ := s.agent("studio")
	must(api.Invite.Call(b.Context(), me, api.InviteRequest{}))
	b.ReportMetric(0, "ns/op")
	return s, me
}

// BenchmarkOpen times the start of the program until its first picture: the first time, and the median of five.
func BenchmarkOpen(b *testing.B) {
	s, _ := newBench(b)
	var app running
	var opening []time.Duration
	everywhere := image.Rect(0, 0, screenWidth, screenHeight-40)
	for try := range 5 {
		if try > 0 {
			app.stop()
			s.await("an empty screen", func() bool { return !s.shows(everywhere, accent, 16) })
		}
		began := time.Now()
		app = s.start(s.command(program("zing-desktop")))
		s.await("the window", func() bool { return s.shows(everywhere, accent, 16) })
		opening = append(opening, time.Since(began))
	}
	b.ReportMetric(opening[0].Seconds(), "first-open-s")
	b.ReportMetric(slices.Sorted(slices.Values(opening))[2].Seconds(), "open-s")
}

// BenchmarkBusy times changes of page, from key to picture, while a job of 10,000 gridlets runs and is shown.
func BenchmarkBusy(b *testing.B) {
	s, me := newBench(b)
	s.start(s.command(program("zing-desktop")))
	s.window = s.arrange(windowTitle, 10)
	id := s.run("sh", "-c", `"$0" each --detach true {} ::: $(seq 10000)`, program("zing"))
	var turns []time.Duration
	for len(turns) < 20 || !must(api.Show.Call(b.Context(), me, id)).State.Ended() {
		began, page := time.Now(), 1-len(turns)%2
		s.xdo("key", "--delay", 0, "ctrl+"+strconv.Itoa(page+1))
		s.awaitPage(page)
		turns = append(turns, time.Since(began))
		time.Sleep(time.Duration(100+400*page) * time.Millisecond)
	}
	if job := must(api.Show.Call(b.Context(), me, id)); job.Gridlets != 10_000 {
		b.Fatalf("the job ended as %+v", job)
	}
	slices.Sort(turns)
	b.ReportMetric(1000*turns[len(turns)/2].Seconds(), "turn-ms")
	b.ReportMetric(1000*turns[len(turns)-1].Seconds(), "worst-turn-ms")
	s.xdo("key", "ctrl+2")
	s.shoot("many", s.window)
}

// BenchmarkHidden measures the share of a core that the app uses in the tray.
func BenchmarkHidden(b *testing.B) {
	s, _ := newBench(b)
	app := s.start(s.command(program("zing-desktop")))
	s.window = s.arrange(windowTitle, 10)
	s.awaitPage(0)
	s.awaitIcon(iconIdle)
	s.hide()
	time.Sleep(2 * time.Second)
	const watched = 20 * time.Second
	used := func() float64 {
		times := must(must(process.NewProcess(int32(app.Process.Pid))).Times())
		return times.User + times.System
	}
	before := used()
	time.Sleep(watched)
	b.ReportMetric(100*(used()-before)/watched.Seconds(), "hidden-%core")
}
