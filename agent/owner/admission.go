package owner

import (
	"time"

	"zing/agent/lease"
	"zing/descriptors/expression"
	"zing/gridlet/wake"
)

// Admission is an admitted guest, whose state is kept up to date until Leave.
type Admission struct {
	owner   *Owner
	guest   Guest
	history history
	state   State
}

// Consider says why a guest would not be let in now, as Admit would. One that names no program stands for any.
func (o *Owner) Consider(guest Guest) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, err := o.consider(guest)
	return err
}

func (o *Owner) consider(guest Guest) (State, error) {
	o.current.now = time.Now()
	if why := o.current.settings.refusal(guest); why != "" && o.fault == nil {
		return State{}, &lease.Refusal{Why: why}
	}
	if o.state.Phase != Opened {
		return State{}, &lease.Refusal{Why: o.state.toldTo(guest), Passing: true}
	}
	if guest.Program == "" {
		return o.state, nil
	}
	state, _ := o.current.guestState(guest, o.state, &history{})
	if state.Phase != Opened {
		why := "its owner's rules turn this job away"
		if left := o.residual(guest); left != "true" && left != "false" {
			why += "; for now they ask that " + string(left)
		}
		return State{}, &lease.Refusal{Why: why, Passing: true}
	}
	return state, nil
}

// Admit lets a guest in. Its error is a *lease.Refusal, which tells the submitter no rule and no reading.
func (o *Owner) Admit(guest Guest) (*Admission, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	state, err := o.consider(guest)
	if err != nil {
		return nil, err
	}
	guest.Since = o.current.now
	admission := &Admission{owner: o, guest: guest, state: state}
	if o.admissions[admission] = true; len(o.admissions) == 1 {
		wake.Nudge(o.wake)
	}
	return admission, nil
}

// residual is what the rules ask of a job's program, with all else filled in, the asking peer too.
func (o *Owner) residual(guest Guest) expression.Expr {
	private := o.current.scope().With(guest.scope(o.current.now))
	delete(private, "program")
	return residual(o.current.settings.Rules, private, expression.Scope{"program": ""})
}

// Offers reports whether a program is worth advertising: whether the settings, and what is left
// of the rules once the machine's facts are filled in, could admit it for some peer.
func (o *Owner) Offers(app, program string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	guest, settings := Guest{App: app, Program: program}, o.current.settings
	settings.Peers, settings.DenyPeers = nil, nil
	open := guest.scope(o.current.now)
	delete(open, "program")
	private := o.current.scope().With(expression.Scope{"program": program})
	return o.fault == nil && settings.refusal(guest) == "" && residual(settings.Rules, private, open) != "false"
}

// State is the stricter of the machine's state and what the settings and rules say of this guest.
func (s *Admission) State() State {
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	return s.state
}

// Grant is the longest that a gridlet which starts now may run.
func (s *Admission) Grant() time.Duration {
	settings := s.owner.Settings()
	return max(time.Second, settings.Hours.left(time.Now(), settings.MaxTime.Duration))
}

// Leave ends the stay.
func (s *Admission) Leave() {
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	delete(s.owner.admissions, s)
}
