package blobs

import (
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	// A lane starts narrow, so that a slow donor sits on few parcels, and widens while they arrive promptly.
	minWindow = 2
	maxWindow = 16
	prompt    = time.Second
	// A donor that gets fewer than fairPace parcels from other donors in a reviewPeriod
	// is also served by the submitter, once that has nothing new to hand out.
	reviewPeriod = time.Second
	fairPace     = 4
	// A bundle of up to directParcels comes from the submitter alone: a detour would take longer.
	directParcels = 2
	// lookahead bounds the search for a donor's next parcel.
	lookahead = 256
)

// order tells a donor to fetch a parcel. An empty From is the submitter.
type order struct {
	Parcel int
	From   peer.ID `cbor:",omitempty"`
}

// lane is the flow from one source to one donor.
type lane struct {
	window int
	open   map[int]time.Time
	// took is how long the last parcel took.
	took time.Duration
	// A blocked lane has failed, or has fallen far behind the submitter's. A late parcel opens it again.
	blocked bool
}

func (l *lane) hasRoom() bool { return !l.blocked && len(l.open) < l.window }

// taker is one donor's fetch of the bundle.
type taker struct {
	id peer.ID
	// arrival numbers the takers. knows is the last arrival that this one has agreed to serve.
	arrival, knows int
	has            []bool
	// first is the lowest parcel that it lacks.
	first  int
	origin *lane
	lanes  map[*taker]*lane
	// asked counts its open orders to other donors by parcel, and load those of others to it.
	asked     map[int]int
	load      int
	delivered int
	starved   bool
	// unsent holds the orders that it has yet to hear.
	unsent []order
}

// tracker decides who fetches what from whom. It does no I/O and has no clock.
type tracker struct {
	parcels    int
	acquainted func(a, b peer.ID) bool
	takers     []*taker
	arrivals   int
}

func newLane() *lane { return &lane{window: minWindow, open: map[int]time.Time{}} }

func (t *tracker) join(id peer.ID, held []int) *taker {
	t.arrivals++
	d := &taker{id: id, arrival: t.arrivals, has: make([]bool, t.parcels), origin: newLane(), lanes: map[*taker]*lane{}, asked: map[int]int{}}
	for _, parcel := range held {
		if parcel >= 0 && parcel < t.parcels {
			d.has[parcel] = true
		}
	}
	for _, other := range t.takers {
		if t.parcels > directParcels && other.id != id && t.acquainted(other.id, id) {
			d.lanes[other], other.lanes[d] = newLane(), newLane()
		}
	}
	t.takers = append(t.takers, d)
	return d
}

func (t *tracker) leave(d *taker) {
	t.takers = slices.DeleteFunc(t.takers, func(other *taker) bool { return other == d })
	for other := range d.lanes {
		d.abandon(other)
		other.abandon(d)
		delete(other.lanes, d)
	}
}

// abandon stops counting on the open orders to a source.
func (d *taker) abandon(source *taker) {
	l := d.lanes[source]
	source.load -= len(l.open)
	for parcel := range l.open {
		d.unask(parcel)
	}
	clear(l.open)
}

func (d *taker) unask(parcel int) {
	if d.asked[parcel]--; d.asked[parcel] == 0 {
		delete(d.asked, parcel)
	}
}

// partners lists the donors that d should serve.
func (d *taker) partners() []peer.ID {
	var ids []peer.ID
	for other := range d.lanes {
		ids = append(ids, other.id)
	}
	slices.Sort(ids)
	return ids
}

// settle takes a donor's word on how an order went.
func (t *tracker) settle(d *taker, done order, arrived bool, now time.Time) {
	if done.Parcel < 0 || done.Parcel >= t.parcels {
		return
	}
	d.has[done.Parcel] = d.has[done.Parcel] || arrived
	if done.From == "" {
		d.origin.settle(done.Parcel, arrived, now)
	}
	for source, l := range d.lanes {
		if source.id == done.From && l.settle(done.Parcel, arrived, now) {
			source.load--
			d.unask(done.Parcel)
			d.delivered++
		}
	}
}

func (l *lane) settle(parcel int, arrived bool, now time.Time) bool {
	ordered, open := l.open[parcel]
	delete(l.open, parcel)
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
func (d *taker) review(now time.Time) {
	d.starved, d.delivered = d.delivered < fairPace, 0
	for source, l := range d.lanes {
		if len(l.open) > 0 && d.origin.took > 0 && l.delay(now) > max(prompt/2, 4*d.origin.delay(now)) {
			d.abandon(source)
			l.blocked, l.window = true, minWindow
		}
	}
}

func (l *lane) delay(now time.Time) time.Duration {
	delay := l.took
	for _, ordered := range l.open {
		delay = max(delay, now.Sub(ordered))
	}
	return delay
}

func (d *taker) done() bool {
	for d.first < len(d.has) && d.has[d.first] {
		d.first++
	}
	return d.first == len(d.has)
}

// assign gives every donor the orders that it has room for.
func (t *tracker) assign(now time.Time) {
	for _, d := range t.takers {
		if !d.done() {
			t.assignTo(d, now)
		}
	}
}

func (t *tracker) assignTo(d *taker, now time.Time) {
	give := func(parcel int, l *lane, from peer.ID) {
		l.open[parcel] = now
		d.unsent = append(d.unsent, order{parcel, from})
	}
	var waiting, late []int
	for parcel := d.first; parcel < t.parcels && len(waiting) < lookahead; parcel++ {
		if !d.origin.hasRoom() && (len(d.asked) >= maxWindow || len(d.lanes) == 0) {
			return
		}
		if _, coming := d.origin.open[parcel]; coming || d.has[parcel] {
			continue
		}
		if d.asked[parcel] > 0 {
			late = append(late, parcel)
			continue
		}
		switch source, covered := d.sourceOf(parcel); {
		case source != nil && len(d.asked) < maxWindow:
			give(parcel, d.lanes[source], source.id)
			d.asked[parcel]++
			source.load++
		case !covered && d.origin.hasRoom():
			give(parcel, d.origin, "")
		default:
			waiting = append(waiting, parcel)
		}
	}
	for _, parcel := range append(waiting, late...) {
		if d.starved && d.origin.hasRoom() {
			give(parcel, d.origin, "")
		}
	}
}

// sourceOf picks the least busy donor that can send a parcel now, and says whether any has it or soon will.
func (d *taker) sourceOf(parcel int) (best *taker, covered bool) {
	for other, l := range d.lanes {
		_, coming := other.origin.open[parcel]
		covered = covered || (!l.blocked && (coming || other.has[parcel]))
		if other.has[parcel] && other.knows >= d.arrival && l.hasRoom() && (best == nil || other.load < best.load) {
			best = other
		}
	}
	return best, covered
}
