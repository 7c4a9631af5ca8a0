package pool

import (
	"context"
	"fmt"
	"slices"

	"zing/agent/lease"
	"zing/gridlet"
)

// splitStreamed takes the input that flows while a gridlet runs, if there is one, from those that go ahead of it.
func splitStreamed(piece gridlet.Gridlet) (files []gridlet.Input, stdin *gridlet.Input) {
	at := slices.IndexFunc(piece.Inputs, func(input gridlet.Input) bool { return input.Streamed && input.Name == piece.Command.Stdin })
	if at < 0 {
		return piece.Inputs, nil
	}
	return slices.Concat(piece.Inputs[:at], piece.Inputs[at+1:]), &piece.Inputs[at]
}

// stream sends an attempt's standard input at its app's pace, while the session goes on with other attempts.
func (s *session) stream(t *transfer, stdin *gridlet.Input) {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := s.channel.SendStdin(ctx, t.ID, &t.credit, stdin.Write, func(bytes int) { t.streamed.Add(int64(bytes)) })
	if err == nil || s.channel.AwaitRoom(ctx) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[t.ID] == t {
		s.abandon(t, &LocalError{fmt.Errorf("can't read the input: %w", err)})
	}
}

// acknowledged is the bytes that have arrived when the donor says Received.
func (t *transfer) acknowledged() int64 { return t.sent + min(t.streamed.Load(), lease.Window) }
