package pool

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"zing/agent/lease"
	"zing/gridlet/placement"
	"zing/gridlet/schedule"
)

// Status is a job's machines at one moment.
type Status struct {
	// Machines are in the order in which they were asked, and none is ever left out later.
	Machines []Machine
	// Pending counts the answers that are still worth waiting for, and Answered means that all are in.
	Pending  int
	Answered bool
	// Granted means that some machine has taken the job, if only for a while.
	Granted bool
	// NoPeers means that this machine has none at all.
	NoPeers bool
	// Contended means that the job's slots depend on its Demand.
	Contended bool
	// Here is what earlier jobs have shown of this machine, whether it was asked or not.
	Here schedule.Donor
	// UnfitHere are the requirements that kept this machine from being asked.
	UnfitHere Unfit
	// SharedSent is what has left this machine of the shared inputs, and Err why they can't be offered.
	SharedSent int64
	Err        error
}

// Machine is one that a job has asked.
type Machine struct {
	// Known has its id, and what earlier jobs have shown of it.
	Known schedule.Donor
	Name  string
	Local bool
	// Session is 0 unless it works for the job. When it changes, the attempts that the machine held are lost.
	Session int
	// Why says why it has no session. Refused means that this is its own word, and Unwilling that it will stand.
	Why                          string
	Answered, Refused, Unwilling bool
	Unmet                        Unfit

	// Offered is the slots of its lease, and Slots the job's part of them.
	Offered, Slots int
	// Capacity is all the slots that it has, if the job has requirements.
	Capacity int
	Overlap  int
	Grant    time.Duration
	// InView means that it runs this machine's own program, of which it must first fetch Known.ColdBytes.
	InView bool
	// Ready means that it has the shared inputs, and Frozen that it has stopped for now.
	Ready, Frozen bool
}

// Status also sets up the sessions whose turn has come.
func (s *PeerSet) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{
		Answered: !s.searching, Granted: s.granted, Contended: s.share.contended,
		Here: s.pool.history.recall(s.pool.allocator.home, s.request.Lease.App), UnfitHere: s.request.Requirements.unfitHere(),
	}
	if s.searching && time.Since(s.since) < reachWait {
		status.Pending++
	}
	for _, m := range s.members {
		s.setUp(m)
		status.Machines = append(status.Machines, s.describe(m))
		status.Answered = status.Answered && m.answered
		if m.pending() {
			status.Pending++
		}
	}
	if s.inputs != nil {
		// Tasks that run in place may change a shared file, and can do without the peers.
		if status.SharedSent = s.inputs.sent(); !s.request.InPlace || !s.request.Here {
			status.Err = s.inputs.err
		}
	}
	status.NoPeers = status.Answered && !status.Granted && len(s.pool.config.Node.Peers()) == 0
	return status
}

func (m *member) pending() bool {
	waited := time.Since(m.since)
	return !m.answered && (waited < reachWait || m.reached && waited < ProbeWait)
}

func (s *PeerSet) describe(m *member) Machine {
	machine := Machine{
		Known: s.pool.history.recall(m.id, s.request.Lease.App), Name: m.name, Local: m.local,
		Why: m.why, Answered: m.answered, Refused: m.refusal != nil, Unwilling: m.refusal != nil && !m.refusal.Passing, Unmet: m.unmet,
	}
	if m.session == nil {
		return machine
	}
	machine.Session, machine.Offered, machine.Slots = m.sessions, m.terms.Slots, s.slotsOn(m)
	machine.Overlap, machine.Grant, machine.Ready, machine.Frozen = m.terms.Overlap, m.terms.Grant, m.ready, m.frozen()
	if machine.Frozen {
		machine.Why = cmp.Or(lease.Clip(m.terms.Hold), whySilent)
	}
	machine.InView, machine.Known.ColdBytes = m.inView(), s.coldBytes(m)
	if m.terms.Advert != nil {
		machine.Capacity = m.terms.Advert.Slots
	}
	return machine
}

// Refusals sums up why the machines that were asked don't help.
func (s Status) Refusals() string {
	var reasons []string
	var unmet [][]string
	excluded := s.UnfitHere != nil
	if excluded {
		unmet = append(unmet, s.UnfitHere)
	}
	for _, m := range s.Machines {
		unmet, excluded = append(unmet, m.Unmet), excluded || m.Unmet != nil
	}
	if excluded {
		reasons = append(reasons, fmt.Sprintf("%s machines", placement.Explain(unmet)))
	}
	if each := Reasons(s.Machines); each != "" {
		reasons = append(reasons, each)
	}
	return strings.Join(reasons, "; ")
}
