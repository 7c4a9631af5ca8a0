package blobs

import (
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	// A route starts narrow, so that a slow donor sits on few chunks, and widens while they arrive promptly.
	minWindow = 2
	maxWindow = 16
	prompt    = time.Second
	// A donor that gets fewer than minChunkRate chunks from other donors in a reviewPeriod
	// is also served by the submitter, once that has nothing new to hand out.
	reviewPeriod = time.Second
	minChunkRate = 4
	// A bundle of up to directChunks comes from the submitter alone: a detour would take longer.
	directChunks = 2
	// lookahead bounds the search for a donor's next chunk.
	lookahead = 256
)

// assignment tells a donor to fetch a chunk. An empty From is the submitter.
type assignment struct {
	Chunk int     `cbor:"Parcel"`
	From  peer.ID `cbor:",omitempty"`
}

// route is the flow from one source to one donor.
type route struct {
	window int
	open   map[int]time.Time
	// took is how long the last chunk took.
	took time.Duration
	// A blocked route has failed, or has fallen far behind the submitter's. A late chunk opens it again.
	blocked bool
}

func (l *route) hasRoom() bool { return !l.blocked && len(l.open) < l.window }

// downloader is one donor's fetch of the bundle.
type downloader struct {
	id peer.ID
	// arrival numbers the downloaders. knows is the last arrival that this one has agreed to serve.
	arrival, knows int
	has            []bool
	// first is the lowest chunk that it lacks.
	first  int
	origin *route
	routes map[*downloader]*route
	// asked counts its open assignments to other donors by chunk, and load those of others to it.
	asked     map[int]int
	load      int
	delivered int
	starved   bool
	// unsent holds the assignments that it has yet to hear.
	unsent []assignment
}

// tracker decides who fetches what from whom. It does no I/O and has no clock.
type tracker struct {
	chunks      int
	acquainted  func(a, b peer.ID) bool
	downloaders []*downloader
	arrivals    int
}

func newRoute() *route { return &route{window: minWindow, open: map[int]time.Time{}} }

func (t *tracker) join(id peer.ID, held []int) *downloader {
	t.arrivals++
	d := &downloader{id: id, arrival: t.arrivals, has: make([]bool, t.chunks), origin: newRoute(), routes: map[*downloader]*route{}, asked: map[int]int{}}
	for _, chunk := range held {
		if chunk >= 0 && chunk < t.chunks {
			d.has[chunk] = true
		}
	}
	for _, other := range t.downloaders {
		if t.chunks > directChunks && other.id != id && t.acquainted(other.id, id) {
			d.routes[other], other.routes[d] = newRoute(), newRoute()
		}
	}
	t.downloaders = append(t.downloaders, d)
	return d
}

func (t *tracker) leave(d *downloader) {
	t.downloaders = slices.DeleteFunc(t.downloaders, func(other *downloader) bool { return other == d })
	for other := range d.routes {
		d.abandon(other)
		other.abandon(d)
		delete(other.routes, d)
	}
}

// abandon stops counting on the open assignments to a source.
func (d *downloader) abandon(source *downloader) {
	l := d.routes[source]
	source.load -= len(l.open)
	for chunk := range l.open {
		d.unask(chunk)
	}
	clear(l.open)
}

func (d *downloader) unask(chunk int) {
	if d.asked[chunk]--; d.asked[chunk] == 0 {
		delete(d.asked, chunk)
	}
}

// partners lists the donors that d should serve.
func (d *downloader) partners() []peer.ID {
	var ids []peer.ID
	for other := range d.routes {
		ids = append(ids, other.id)
	}
	slices.Sort(ids)
	return ids
}

// settle records a donor's report on an assignment.
func (t *tracker) settle(d *downloader, done assignment, arrived bool, now time.Time) {
	if done.Chunk < 0 || done.Chunk >= t.chunks {
		return
	}
	d.has[done.Chunk] = d.has[done.Chunk] || arrived
	if done.From == "" {
		d.origin.settle(done.Chunk, arrived, now)
	}
	for source, l := range d.routes {
		if source.id == done.From && l.settle(done.Chunk, arrived, now) {
			source.load--
			d.unask(done.Chunk)
			d.delivered++
		}
	}
}

func (l *route) settle(chunk int, arrived bool, now time.Time) bool {
	ordered, open := l.open[chunk]
	delete(l.open, chunk)
	if l.blocked = !arrived; !open {
		return false
	}
	if l.took = now.Sub(ordered); l.took < prompt {
		l.window = min(l.window+1, maxWindow)
	} else {
		l.window = max(l.window/2, minWindow)
	}
	return true
}

// review is called every reviewPeriod for each donor that is still fetching.
func (d *downloader) review(now time.Time) {
	d.starved, d.delivered = d.delivered < minChunkRate, 0
	for source, l := range d.routes {
		if len(l.open) > 0 && d.origin.took > 0 && l.delay(now) > max(prompt/2, 4*d.origin.delay(now)) {
			d.abandon(source)
			l.blocked, l.window = true, minWindow
		}
	}
}

func (l *route) delay(now time.Time) time.Duration {
	delay := l.took
	for _, ordered := range l.open {
		delay = max(delay, now.Sub(ordered))
	}
	return delay
}

func (d *downloader) done() bool {
	for d.first < len(d.has) && d.has[d.first] {
		d.first++
	}
	return d.first == len(d.has)
}

// assign gives every donor the assignments that it has room for.
func (t *tracker) assign(now time.Time) {
	for _, d := range t.downloaders {
		if !d.done() {
			t.assignTo(d, now)
		}
	}
}

func (t *tracker) assignTo(d *downloader, now time.Time) {
	give := func(chunk int, l *route, from peer.ID) {
		l.open[chunk] = now
		d.unsent = append(d.unsent, assignment{chunk, from})
	}
	var waiting, late []int
	for chunk := d.first; chunk < t.chunks && len(waiting) < lookahead; chunk++ {
		if !d.origin.hasRoom() && (len(d.asked) >= maxWindow || len(d.routes) == 0) {
			return
		}
		if _, coming := d.origin.open[chunk]; coming || d.has[chunk] {
			continue
		}
		if d.asked[chunk] > 0 {
			late = append(late, chunk)
			continue
		}
		switch source, covered := d.sourceOf(chunk); {
		case source != nil && len(d.asked) < maxWindow:
			give(chunk, d.routes[source], source.id)
			d.asked[chunk]++
			source.load++
		case !covered && d.origin.hasRoom():
			give(chunk, d.origin, "")
		default:
			waiting = append(waiting, chunk)
		}
	}
	for _, chunk := range append(waiting, late...) {
		if d.starved && d.origin.hasRoom() {
			give(chunk, d.origin, "")
		}
	}
}

// sourceOf picks the least busy donor that can send a chunk now, and says whether any has it or soon will.
func (d *downloader) sourceOf(chunk int) (best *downloader, covered bool) {
	for other, l := range d.routes {
		_, coming := other.origin.open[chunk]
		covered = covered || (!l.blocked && (coming || other.has[chunk]))
		if other.has[chunk] && other.knows >= d.arrival && l.hasRoom() && (best == nil || other.load < best.load) {
			best = other
		}
	}
	return best, covered
}
