package donate

import "zing/agent/api"

// Guests lists the peers' jobs that hold a lease here, oldest first.
func (d *Donor) Guests() (guests []api.Guest) {
	for _, s := range d.guestSessions() {
		guest := api.Guest{Peer: s.peer.String(), Name: d.Membership.Name(s.peer), Program: s.program.name}
		s.queue.locked(func() { guest.Running, guest.Frozen = len(s.queue.running), s.queue.terms.Frozen })
		guests = append(guests, guest)
	}
	return guests
}
