package donate

import (
	"reflect"
	"time"

	"zing/agent/lease"
)

// terms are what a job may use here. The queue's lock guards them.
type terms struct {
	lease.Terms
	conn lease.Channel
	// told is false until the first are on their way.
	told bool
	// allocation, once the submitter has given one, is the job's part of the lease's slots.
	allocation *int
	// width is 0 until Setup.
	width     int
	staggered bool
	// fitting, if not 0, is the most slots that the owner's memory has proved to hold.
	fitting int
}

// set tells the submitter of a change that matters.
func (t *terms) set(slots int, longest time.Duration) {
	if t.fitting > 0 {
		slots = min(slots, t.fitting)
	}
	if !t.told || slots != t.Slots || (longest-t.Grant).Abs() > longest/10 {
		t.told, t.Slots, t.Grant = true, slots, longest
		t.tell()
	}
}

// renewAdvert has the next set tell of a change in it.
func (t *terms) renewAdvert(d *Donor) {
	if was := t.Advert; was != nil {
		if now := d.advert(was.Version); !reflect.DeepEqual(now, was) {
			t.Advert, t.told = now, false
		}
	}
}

func (t *terms) tell() { t.conn.Send(lease.Message{Terms: &t.Terms}) }

// capacity is how many gridlets may run at once, and on how many threads.
func (t *terms) capacity() (lanes, threads int) {
	slots := t.Slots
	if t.allocation != nil {
		slots = min(slots, *t.allocation)
	}
	return lease.Lanes(slots, t.width, t.Overlap)
}
