package pool

import (
	"syscall"

	"zing/agent/lease"
)

// Signal passes a signal on to an attempt's command. A donor drops an attempt that has not started.
func (s *PeerSet) Signal(machine string, attempt int, signal syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.byID[machine]; m.session != nil {
		m.session.channel.Send(lease.Message{Attempt: attempt, Signal: int(signal)})
	}
}
