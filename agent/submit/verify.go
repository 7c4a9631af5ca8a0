package submit

import (
	"bytes"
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

var errUnverified = errors.New("the results could not be verified")

// verifier runs some pieces again elsewhere. It holds every piece back until the end,
// because a peer that is caught late must have left nothing in the output.
type verifier struct {
	share float64
	held  map[gridlet.Span]piece
	// votes are the results so far of each span in doubt. The first is the held one.
	votes map[gridlet.Span][]gridlet.Result
	// sampled marks the peers of which a piece has been picked.
	sampled map[string]bool
}

func newVerifier(share float64) *verifier {
	return &verifier{share: share, held: map[gridlet.Span]piece{}, votes: map[gridlet.Span][]gridlet.Result{}, sampled: map[string]bool{}}
}

// hold keeps a piece back, and has it run again if it is a peer's first or if chance says so.
func (r *run) hold(p piece) {
	v, peer := r.split.verifier, p.Result.Peer
	v.held[p.Span] = p
	if p.Failed || r.isSelf(peer) || v.sampled[peer] && rand.Float64() >= v.share {
		return
	}
	v.sampled[peer] = true
	v.votes[p.Span] = []gridlet.Result{p.Result}
	r.split.scheduler.Verify(r.now(), p.Span, peer)
}

func (r *run) releaseHeld() {
	if v := r.split.verifier; v != nil {
		for _, span := range slices.SortedFunc(maps.Keys(v.held), func(a, b gridlet.Span) int { return a.From - b.From }) {
			r.deliver(delivery{piece: v.held[span], merge: true})
		}
	}
}

func (r *run) isSelf(peer string) bool { return peer == r.Membership.Self().String() }

// vote weighs a further result of a span. Two that agree are right; this machine may agree with itself.
func (r *run) vote(a *attempt) {
	v := r.split.verifier
	if len(v.votes[a.span]) != len(a.rivals) || v.held[a.span].Result.Dir != a.rivals[0].Dir {
		return // The piece has been thrown out meanwhile, or a copy of this attempt has voted.
	}
	if slices.Contains(a.agrees, true) {
		delete(v.votes, a.span)
		for i, rival := range a.rivals {
			if !a.agrees[i] {
				r.caught(rival.Peer)
			}
		}
		a.parcel.Discard()
		return
	}
	votes := append(slices.Clone(a.rivals), a.result)
	if len(votes) >= maxVotes {
		r.fail(fmt.Errorf("%w: %d runs of one piece all differ, so the command doesn't repeat itself; leave out --verify", errUnverified, len(votes)))
		return
	}
	v.votes[a.span] = votes
	var voters []string
	for _, vote := range votes {
		if !r.isSelf(vote.Peer) {
			voters = append(voters, vote.Peer)
		}
	}
	r.split.scheduler.Verify(r.now(), a.span, voters...)
}

// noSecondResult takes a span that could not be run again to a good end.
func (r *run) noSecondResult(last *attempt) {
	votes := r.split.verifier.votes[last.span]
	switch {
	case votes == nil:
	case last.rivals != nil && last.fault == nil:
		r.vote(last)
	case len(votes) > 1:
		r.fail(fmt.Errorf("%w: two machines disagree on a piece and no third can settle it; add a peer, or leave out --remote-only", errUnverified))
	default:
		r.fail(fmt.Errorf("%w: no second machine can run a piece; add a peer, or leave out --remote-only", errUnverified))
	}
}

// caught shuts out a peer that returned a wrong result, and has all its pieces made again.
func (r *run) caught(peer string) {
	if r.isSelf(peer) {
		r.fail(fmt.Errorf("%w: peers agree on a piece that comes out otherwise here; leave out --verify if the command doesn't repeat itself", errUnverified))
		return
	}
	v := r.split.verifier
	r.warn("store a ban", errors.Join(r.standing.ban(peer), r.Favours.Forfeit(peer)))
	r.split.scheduler.Ban(r.now(), peer)
	if m := r.crew.byID[peer]; m != nil {
		r.job.note("%s returned a wrong result: it is banned, and its pieces are made again", m.Name)
	}
	for span, p := range v.held {
		if p.Result.Peer == peer {
			delete(v.held, span)
			delete(v.votes, span)
			r.tally(p, -1)
			r.split.scheduler.Redo(r.now(), span)
		}
	}
}

// compare says which of its rivals an attempt's result equals.
func (r *run) compare(a *attempt) ([]bool, error) {
	var agrees []bool
	for _, rival := range a.rivals {
		same, err := sameBytes(rival, a.result)
		if comparer, ok := r.work.(gridlet.Comparer); ok && !same && err == nil && succeeded(rival) && succeeded(a.result) {
			same, err = comparer.Same(r.ctx, a.span, rival, a.result)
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
		if !file.Mode.IsDir() {
			_, fileErr := gridlet.Output{Path: filepath.Join(result.Dir, file.Name)}.WriteTo(hash)
			err = errors.Join(err, fileErr)
		}
	}
	return hash.Sum(nil), err
}
