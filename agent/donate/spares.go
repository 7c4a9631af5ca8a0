package donate

import (
	"time"

	"zing/agent/owner"
	"zing/agent/sandbox"
)

const (
	// maxSpares bounds the memory that waiting sandboxes take, a few megabytes each.
	maxSpares = 4
	// sparesPause keeps the start of new ones out of the way of a job that is just ending.
	sparesPause = 100 * time.Millisecond
)

// keepSpares has sandboxes half built whenever guests are welcome and none is here.
func (d *Donor) keepSpares() {
	defer sandbox.KeepSpares(0)
	for {
		changed, joined := d.Owner.Changed(), d.Membership.Changed()
		if d.Owner.State().Phase != owner.Opened || len(d.Membership.Circles()) == 0 {
			sandbox.KeepSpares(0)
		} else if _, err := d.Confinement(); err == nil && !d.hasGuests() {
			sandbox.KeepSpares(min(d.Owner.Settings().Slots, maxSpares))
		}
		select {
		case <-changed:
		case <-joined:
		case <-d.guestLeft:
			time.Sleep(sparesPause)
		case <-d.ctx.Done():
			return
		}
	}
}

func (d *Donor) hasGuests() bool { return len(d.guestSessions()) > 0 }
