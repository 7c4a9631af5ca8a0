//go:build live

package live

import (
	"image"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"zing/agent/api"
)

// The colours by which the tests know what the screen shows.
const (
	accent                          = 0x6445f0
	iconIdle, iconPaused, iconWorks = 0x6f50f4, 0x8792ab, 0xf08c14
)

const windowTitle = "^Zing$"

// link is a bit of a page's button in the sidebar, which has the accent colour while the page is open.
func (s *session) link(page int) image.Rectangle {
	return image.Rect(150, 85, 160, 95).Add(image.Pt(0, 40*page)).Add(s.window.Min)
}

func (s *session) awaitPage(page int) {
	s.Helper()
	s.await("page "+strconv.Itoa(page+1), func() bool { return s.shows(s.link(page), accent, 1) })
}

func (s *session) awaitIcon(hex uint32) {
	s.Helper()
	s.await("the tray icon in "+strconv.FormatUint(uint64(hex), 16), func() bool { return s.shows(trayArea, hex, 1) })
}

// chooseInTray opens the tray's menu in the panel, and picks the nth entry that can be picked, or the last for -1.
func (s *session) chooseInTray(n int) {
	above := image.Rect(20, screenHeight-50, 21, screenHeight-49)
	before := s.pixel(above.Min.X, above.Min.Y)
	s.await("the tray's menu", func() bool {
		s.xdo("mousemove", 16, screenHeight-16, "click", 3, "sleep", 1.5)
		return s.pixel(above.Min.X, above.Min.Y) != before
	})
	s.shoot("tray", image.Rect(0, screenHeight-220, 300, screenHeight))
	keys := strings.Repeat("Down ", max(n, 0))
	if n < 0 {
		keys = "Up "
	}
	s.xdo("key", "--delay", 200, keys+"Return")
}

func (s *session) hide() {
	s.xdo("key", "alt+F4")
	s.await("the window to go", func() bool { return s.findWindow(windowTitle) == "" })
}

// notifier stands where a desktop's notification service would.
type notifier chan string

func (n notifier) Notify(_ string, _ uint32, _, title, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	n <- title + ": " + body
	return 1, nil
}

func (s *session) listenForNotifications(address string) notifier {
	bus, n := must(dbus.Connect(address)), make(notifier, 10)
	s.Cleanup(func() { bus.Close() })
	if err := bus.Export(n, "/org/freedesktop/Notifications", "org.freedesktop.Notifications"); err != nil {
		s.Fatal(err)
	}
	must(bus.RequestName("org.freedesktop.Notifications", 0))
	return n
}

func TestDroppedVideoRunsOnTwoOtherAgents(t *testing.T) {
	s, ctx := newSession(t), t.Context()
	notified := s.listenForNotifications(s.addBus())
	s.addPanel()
	s.write("Videos/.keep", "")
	s.run("ffmpeg", "-f", "lavfi", "-i", "testsrc2=s=960x540:d=24", "-f", "lavfi", "-i", "sine=d=24", "-preset", "ultrafast", "Videos/harbour.mp4")
	me, byHand := s.agent("studio")
	for _, name := range []string{"laptop", "attic"} {
		donor, _ := s.agent(name, "--donate", "always", "--slots", "2")
		must(api.Join.Call(ctx, donor, must(api.Invite.Call(ctx, me, api.InviteRequest{})).Code))
	}
	s.run(program("zing"), "config", "slots", "1")
	byHand.stop()

	// Guests run at idle priority, and here they share their cores with the submitter.
	app := s.start(s.command("chrt", "--idle", "0", program("zing-desktop")))
	s.window = s.arrange(windowTitle, 10)
	s.await("the app to start the agent", func() bool {
		status, _ := api.Status.Call(ctx, me, api.Nothing{})
		return status.PeersOnline == 2
	})
	s.awaitIcon(iconIdle)
	s.shoot("apps", s.window)

	s.write(".config/pcmanfm/default/pcmanfm.conf", "[ui]\nwin_width=400\nwin_height=300\nside_pane_mode=hidden;places\n")
	s.start(s.command("pcmanfm", "Videos"))
	files := s.arrange("^Videos$", s.window.Max.X+20)
	at := slices.IndexFunc(must(api.Tasks.Call(ctx, me, nil)), func(task api.Task) bool { return task.Title == "Shrink videos" })
	tile := s.window.Min.Add(image.Pt(340+at%3*270, 150+at/3*128))
	// Only its left end: further right, the icons of tiles have its colour before the form is there.
	runButton := image.Rect(725, 400, 745, 690).Add(s.window.Min)
	s.xdo("sleep", 2)
	s.drag(files.Min.Add(image.Pt(55, 115)), tile)
	s.await("the form", func() bool { return s.shows(runButton, accent, 4) })
	if *shots != "" {
		time.Sleep(8 * time.Second) // For the estimate.
	}
	s.xdo("mousemove", screenWidth-10, 400)
	s.shoot("form", s.window)
	s.arrange(windowTitle, 10)
	s.xdo("key", "Return")
	s.awaitPage(1)
	s.awaitIcon(iconWorks)

	var job api.Job
	latest := func() api.Job { job = must(api.Jobs.Call(ctx, me, api.Nothing{}))[0]; return job }
	s.await("half of the job", func() bool { return latest().Fraction > 0.5 || job.State.Ended() })
	s.shoot("running", s.window)
	s.await("the end of the job", func() bool { return latest().State.Ended() })
	helpers := slices.DeleteFunc(slices.Clone(job.Peers), func(peer api.JobPeer) bool { return peer.Local || peer.Gridlets == 0 })
	if job.State != api.Done || len(helpers) != 2 {
		t.Fatalf("the job ended as %+v", job)
	}
	s.checkVideo(job)
	s.await("a notification", func() bool { return len(notified) > 0 })
	if text := <-notified; !strings.HasPrefix(text, "harbour-small.mp4: Done in") {
		t.Errorf("the notification says %q", text)
	}
	s.shoot("job", s.window)
	s.xdo("key", "ctrl+3")
	s.awaitPage(2)
	s.shoot("peers", s.window)
	s.xdo("key", "ctrl+4")
	s.awaitPage(3)
	s.shoot("donating", s.window)

	s.hide()
	s.chooseInTray(2)
	s.awaitIcon(iconPaused)
	if !must(api.Status.Call(ctx, me, api.Nothing{})).Donating.Held {
		t.Error("the tray didn't pause the agent")
	}
	s.chooseInTray(1)
	s.arrange(windowTitle, 10)
	s.hide()
	s.run(program("zing-desktop"))
	s.arrange(windowTitle, 10)
	s.chooseInTray(-1)
	s.await("the app to quit", app.hasEnded)
	if !app.ProcessState.Success() || me.Reach(ctx) == nil {
		t.Errorf("the app ended with %s, or left its agent running", app.ProcessState)
	}
}

// checkVideo compares a job's result with that of its plain command.
func (s *session) checkVideo(job api.Job) {
	plain := slices.Clone(job.Command)
	plain[len(plain)-1] = "plain.mp4"
	s.run(append([]string{"env", "-C", job.Dir}, plain...)...)
	ours, theirs := job.Origin.Output, filepath.Join(job.Dir, "plain.mp4")
	layout := func(file string) string {
		return s.run("ffprobe", "-v", "error", "-show_entries", "stream=codec_name,width,height,nb_frames,duration", "-of", "csv", file)
	}
	if layout(ours) != layout(theirs) {
		s.Errorf("the result is\n%s\nand the plain command's is\n%s", layout(ours), layout(theirs))
	}
	_, worst, _ := strings.Cut(s.run("ffmpeg", "-i", ours, "-i", theirs, "-lavfi", "psnr", "-f", "null", "-"), " min:")
	if decibels := must(strconv.ParseFloat(strings.Fields(worst)[0], 64)); decibels < 33 {
		s.Errorf("a frame is only %.1f dB from the plain command's", decibels)
	}
}

func TestWindowWorksAloneWithoutATray(t *testing.T) {
	for name, withBus := range map[string]bool{"no bus": false, "no panel": true} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t)
			var flags []string
			if withBus {
				s.addBus()
			} else {
				flags = []string{"--hidden"}
			}
			me, _ := s.agent("studio")
			app := s.start(s.command(append([]string{program("zing-desktop")}, flags...)...))
			s.window = s.arrange(windowTitle, 10)
			s.await("the first screen", func() bool { return s.shows(s.window, accent, 8) })
			s.shoot("welcome", s.window)
			s.hide()
			s.await("the app to quit", app.hasEnded)
			if !app.ProcessState.Success() || me.Reach(t.Context()) != nil {
				t.Errorf("the app ended with %s, or stopped an agent that it didn't start", app.ProcessState)
			}
		})
	}
}
