package execute

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"zing/gridlet"
)

// maxVotes is how many results of one span may all differ before the command counts as unrepeatable.
const maxVotes = 3

// verifier runs some pieces again elsewhere. It holds every piece back until the end,
// because a peer that is caught late must have left nothing in the output.
type verifier struct {
	run   *run
	share float64
	held  map[gridlet.Span]piece
	// votes are the results so far of each span in doubt. The first is the held one.
	votes map[gridlet.Span][]gridlet.Result
	// sampled marks the peers of which a piece has been picked.
	sampled map[string]bool
}

func newVerifier(r *run) *verifier {
	return &verifier{run: r, share: r.config.Verify, held: map[gridlet.Span]piece{}, votes: map[gridlet.Span][]gridlet.Result{}, sampled: map[string]bool{}}
}

func (v *verifier) isSelf(peer string) bool { return peer == v.run.roster.status.Here.ID }

// hold keeps a piece back, and has it run again if it is a peer's first or if chance says so.
func (v *verifier) hold(p piece) {
	peer := p.Result.Peer
	v.held[p.Span] = p
	if p.Failed || v.isSelf(peer) || v.sampled[peer] && rand.Float64() >= v.share {
		return
	}
	v.sampled[peer] = true
	v.votes[p.Span] = []gridlet.Result{p.Result}
	v.run.scheduler.Verify(v.run.now(), p.Span, peer)
}

func (v *verifier) holdsAny() bool { return v != nil && len(v.held) > 0 }

// release passes every held piece on to be merged.
func (v *verifier) release() {
	for _, span := range slices.SortedFunc(maps.Keys(v.held), func(a, b gridlet.Span) int { return a.From - b.From }) {
		v.run.deliver(v.held[span], false, true)
	}
	clear(v.held)
}

// vote weighs a further result of a span. Two that agree are right; this machine may agree with itself.
func (v *verifier) vote(a *attempt) {
	if len(v.votes[a.span]) != len(a.rivals) || v.held[a.span].Result.Dir != a.rivals[0].Dir {
		return // The piece has been thrown out meanwhile, or a copy of this attempt has voted.
	}
	if slices.Contains(a.agrees, true) {
		delete(v.votes, a.span)
		for i, rival := range a.rivals {
			if !a.agrees[i] {
				v.convict(rival.Peer)
			}
		}
		a.discard()
		return
	}
	votes := append(slices.Clone(a.rivals), a.result)
	if len(votes) >= maxVotes {
		v.fail(fmt.Sprintf("%d runs of one piece all differ, so the command doesn't repeat itself; leave out --verify", len(votes)))
		return
	}
	v.votes[a.span] = votes
	var voters []string
	for _, vote := range votes {
		if !v.isSelf(vote.Peer) {
			voters = append(voters, vote.Peer)
		}
	}
	v.run.scheduler.Verify(v.run.now(), a.span, voters...)
}

func (v *verifier) fail(why string) { v.run.fail(fmt.Errorf("%w: %s", ErrUnverified, why)) }

// noSecondResult takes a span that could not be run again to a good end.
func (v *verifier) noSecondResult(last *attempt) {
	votes := v.votes[last.span]
	switch {
	case votes == nil:
	case last.rivals != nil && last.fault == nil:
		v.vote(last)
	case len(votes) > 1:
		v.fail("two machines disagree on a piece and no third can settle it; add a peer, or leave out --remote-only")
	default:
		v.fail("no second machine can run a piece; add a peer, or leave out --remote-only")
	}
}

// convict shuts out a peer that returned a wrong result, and has all its pieces made again.
func (v *verifier) convict(peer string) {
	if v.isSelf(peer) {
		v.fail("peers agree on a piece that comes out otherwise here; leave out --verify if the command doesn't repeat itself")
		return
	}
	r := v.run
	if r.config.Pool.Banned(peer) {
		return
	}
	if err := r.config.Pool.Ban(peer); err != nil {
		r.config.Log.Warn("could not store a ban", "error", err)
	}
	r.scheduler.Ban(r.now(), peer)
	if m := r.roster.byID[peer]; m != nil {
		r.config.Tracker.Note("%s returned a wrong result: it is banned, and its pieces are made again", m.Name)
	}
	for span, p := range v.held {
		if p.Result.Peer == peer {
			delete(v.held, span)
			delete(v.votes, span)
			r.count(p, -1)
			r.scheduler.Redo(r.now(), span)
		}
	}
}

// compare says which of its rivals a result equals.
func compare(ctx context.Context, job gridlet.Job, span gridlet.Span, rivals []gridlet.Result, result gridlet.Result) ([]bool, error) {
	var agrees []bool
	for _, rival := range rivals {
		same, err := sameBytes(rival, result)
		if comparer, ok := job.(gridlet.Comparer); ok && !same && err == nil && succeeded(rival) && succeeded(result) {
			same, err = comparer.Same(ctx, span, rival, result)
		}
		if err != nil {
			return nil, fmt.Errorf("can't compare two results: %w", err)
		}
		agrees = append(agrees, same)
	}
	return agrees, nil
}

func sameBytes(a, b gridlet.Result) (bool, error) {
	digestA, errA := digest(a)
	digestB, errB := digest(b)
	return bytes.Equal(digestA, digestB), errors.Join(errA, errB)
}

// digest sums up all of a result that reaches the user, but for its error output, which often holds times.
// The stored checksums won't do: a cheat could match one.
func digest(result gridlet.Result) ([]byte, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%d %q %d\n", result.Exit, result.Removed, result.Stdout.Size)
	_, err := result.Stdout.WriteTo(hash)
	for _, file := range result.Files {
		fmt.Fprintf(hash, "%q %v %d\n", file.Name, file.Mode, file.Size)
		if file.Mode.IsRegular() {
			_, fileErr := gridlet.Output{Path: filepath.Join(result.Dir, file.Name)}.WriteTo(hash)
			err = errors.Join(err, fileErr)
		}
	}
	return hash.Sum(nil), err
}
