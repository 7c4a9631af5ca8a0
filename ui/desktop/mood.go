package desktop

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"
	"golang.org/x/image/vector"

	"zing/agent/api"
	"zing/ui/wording"
)

// mood is the state that the tray icon shows. Its value is how it is put to the user.
type mood string

const (
	moodAway     mood = "Not connected"
	moodIdle     mood = "Idle"
	moodDonating mood = "Donating"
	moodPaused   mood = "Donating is paused"
	moodWorking  mood = "Running your jobs"
)

func (s *shell) currentMood() mood {
	switch donating := s.status.Donating; {
	case !s.connected:
		return moodAway
	case s.jobs.running() > 0:
		return moodWorking
	case donating.Held:
		return moodPaused
	case donating.Guests > 0 && donating.State == "open":
		return moodDonating
	}
	return moodIdle
}

func (m mood) color() color.NRGBA {
	return rgb(map[mood]uint32{moodAway: 0x8792ab, moodIdle: 0x6f50f4, moodDonating: 0x18a868, moodPaused: 0x8792ab, moodWorking: 0xf08c14}[m])
}

// outline is a polygon in a square of side 100.
type outline [][2]float32

// glyph differs between moods, so that none is told by its colour alone.
func (m mood) glyph() []outline {
	switch m {
	case moodPaused:
		return []outline{{{30, 26}, {44, 26}, {44, 74}, {30, 74}}, {{56, 26}, {70, 26}, {70, 74}, {56, 74}}}
	case moodWorking:
		return []outline{{{20, 28}, {51, 50}, {20, 72}}, {{52, 28}, {83, 50}, {52, 72}}}
	case moodDonating:
		return []outline{{{50, 20}, {78, 52}, {59, 52}, {59, 78}, {41, 78}, {41, 52}, {22, 52}}}
	case moodAway:
		return []outline{{{26, 43}, {74, 43}, {74, 57}, {26, 57}}}
	}
	// A Z whose ends are sharpened into a spark.
	return []outline{{{30, 23}, {84, 23}, {48, 63}, {78, 63}, {70, 77}, {16, 77}, {52, 37}, {22, 37}}}
}

// icon is a PNG, since trays take nothing else.
func (m mood) icon() fyne.Resource {
	const side, scale, round = 128, 1.28, 44
	picture := image.NewRGBA(image.Rect(0, 0, side, side))
	pen := vector.NewRasterizer(side, side)
	pen.MoveTo(round, 0)
	for _, corner := range [][6]float32{
		{side - round, 0, side, 0, side, round}, {side, side - round, side, side, side - round, side},
		{round, side, 0, side, 0, side - round}, {0, round, 0, 0, round, 0},
	} {
		pen.LineTo(corner[0], corner[1])
		pen.QuadTo(corner[2], corner[3], corner[4], corner[5])
	}
	pen.Draw(picture, picture.Rect, image.NewUniform(m.color()), image.Point{})
	pen.Reset(side, side)
	for _, shape := range m.glyph() {
		pen.MoveTo(shape[0][0]*scale, shape[0][1]*scale)
		for _, point := range shape[1:] {
			pen.LineTo(point[0]*scale, point[1]*scale)
		}
		pen.ClosePath()
	}
	pen.Draw(picture, picture.Rect, image.White, image.Point{})
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, picture) // It writes to memory.
	return fyne.NewStaticResource(string(m)+".png", encoded.Bytes())
}

// moodView is the foot of the sidebar.
type moodView struct {
	*panel
	dot          *dot
	state, peers *widget.Label
}

func newMoodView() *moodView {
	v := &moodView{dot: newDot(moodAway.color()), state: caption("Starting…"), peers: caption("")}
	v.state.Importance, v.state.TextStyle.Bold = widget.MediumImportance, true
	v.panel = newPanel(container.NewBorder(nil, nil, v.dot.leading(), nil, lines(v.state, v.peers)))
	return v
}

func (v *moodView) show(m mood, status api.AgentStatus) {
	v.dot.paint(m.color())
	setText(v.state, string(m))
	switch {
	case m == moodAway:
		setText(v.peers, "Trying again")
	case status.Peers == 0:
		setText(v.peers, "No peers yet")
	default:
		setText(v.peers, fmt.Sprintf("%d of %s online", status.PeersOnline, wording.Count(status.Peers, "peer")))
	}
}
