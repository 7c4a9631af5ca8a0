package circle

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
)

// roster is one circle's records and what follows from them. It never changes once built,
// and depends only on the set of records, so members that hold the same set agree.
type roster struct {
	founding *entry
	entries  map[Hash]*entry
	cards    map[peer.ID]*entry
	// seats holds each present member's seats.
	seats map[peer.ID][]*entry
	// ended holds, for each seat that was taken away or given up, a removal that stands.
	ended  map[Hash]*entry
	digest func() Digest
}

func newRoster(founding *entry) *roster {
	r := &roster{founding: founding, entries: map[Hash]*entry{founding.hash: founding}, cards: map[peer.ID]*entry{}}
	r.settle()
	return r
}

func (r *roster) info() Info {
	return Info{ID: r.founding.Circle, Name: printable(r.founding.Founding.Name), Open: r.founding.Founding.Open}
}

func (r *roster) has(member peer.ID) bool { return r != nil && len(r.seats[member]) > 0 }

// with returns the roster that also holds the offered records, and those of them that it took.
// It passes over a record whose seat it does not know.
func (r *roster) with(offered []*entry) (*roster, []*entry) {
	next := &roster{founding: r.founding, entries: maps.Clone(r.entries), cards: maps.Clone(r.cards)}
	waiting := map[Hash][]*entry{}
	var taken []*entry
	for queue := slices.Clone(offered); len(queue) > 0; queue = queue[1:] {
		e := queue[0]
		if seat := next.entries[e.Seat]; seat == nil {
			waiting[e.Seat] = append(waiting[e.Seat], e)
		} else if next.take(e, seat) {
			taken = append(taken, e)
			queue = append(queue, waiting[e.hash]...)
		}
	}
	if len(taken) == 0 {
		return r, nil
	}
	next.settle()
	return next, slices.DeleteFunc(taken, func(e *entry) bool { return next.entries[e.hash] == nil })
}

func (r *roster) take(e, seat *entry) bool {
	if r.entries[e.hash] != nil || e.Founding != nil || e.Circle != r.founding.Circle || seat.holder() != e.Author {
		return false
	}
	// A stranger may leave, and that takes no list: those whom it let in stay.
	if e.Removal != nil && !r.mayRemove(e.Author) && (e.Removal.Seat != e.Seat || len(e.signed.Body) > maxRecordSize) {
		return false
	}
	switch old := r.cards[e.Author]; {
	case e.Presence != nil && old != nil:
		if cmp.Or(cmp.Compare(e.Presence.Serial, old.Presence.Serial), e.hash.compare(old.hash)) < 0 {
			return false
		}
		delete(r.entries, old.hash)
	case len(r.entries) >= MaxRecords && (e.Removal == nil || e.Author != r.founding.Author):
		return false
	}
	if e.Presence != nil {
		r.cards[e.Author] = e
	}
	e.depth = seat.depth + 1
	r.entries[e.hash] = e
	return true
}

// settle works out who is a member, and drops the cards of those who are not.
func (r *roster) settle() {
	standing := r.standing()
	r.ended = map[Hash]*entry{}
	for _, e := range standing {
		if e.Removal != nil {
			r.ended[e.Removal.Seat] = e
		}
	}
	r.seats = map[peer.ID][]*entry{}
	for _, e := range standing {
		if member := e.holder(); member != "" && r.ended[e.hash] == nil {
			r.seats[member] = append(r.seats[member], e)
		}
	}
	for member, card := range r.cards {
		if !r.has(member) {
			delete(r.cards, member)
			delete(r.entries, card.hash)
		}
	}
	r.digest = sync.OnceValue(r.summarise)
}

// mayRemove keeps the strangers of an open circle from evicting each other.
func (r *roster) mayRemove(author peer.ID) bool {
	return !r.founding.Founding.Open || author == r.founding.Author
}
