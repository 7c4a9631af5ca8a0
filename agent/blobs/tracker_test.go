package blobs

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/libp2p/go-libp2p/core/peer"
	"pgregory.net/rapid"

	nt "zing/agent/network/networktest"
)

// swarm plays a tracker against donors whose uplinks send one chunk at a time.
type swarm struct {
	tracker
	// pace is how long each machine takes to send a chunk, 8 ms unless given. The submitter is "".
	pace    map[peer.ID]time.Duration
	free    map[peer.ID]time.Time
	flights []flight
	sent    int
	now     time.Time
}

type flight struct {
	to         *downloader
	assignment assignment
	lands      time.Time
}

func newSwarm(chunks, donors int, pace map[peer.ID]time.Duration) *swarm {
	s := &swarm{tracker: tracker{chunks: chunks, acquainted: func(_, _ peer.ID) bool { return true }}, pace: pace, free: map[peer.ID]time.Time{}}
	for i := range donors {
		s.join(peer.ID(fmt.Sprint(i)), nil).knows = donors
	}
	return s
}

// play runs until the given donors are done, and returns how long that took.
func (s *swarm) play(t rapid.TB, waitFor []*downloader, fails func() bool) time.Duration {
	const step = 2 * time.Millisecond
	var took time.Duration
	for ; slices.ContainsFunc(waitFor, func(d *downloader) bool { return !d.done() }); took += step {
		if s.now = s.now.Add(step); took > time.Minute {
			t.Fatal("the transfer stalled")
		}
		s.flights = slices.DeleteFunc(s.flights, func(f flight) bool {
			if !f.lands.After(s.now) {
				s.settle(f.to, f.assignment, f.assignment.From == "" || !fails(), s.now)
			}
			return !f.lands.After(s.now)
		})
		s.assign(s.now)
		for _, d := range s.downloaders {
			if took > 0 && took%reviewPeriod == 0 {
				d.review(s.now)
			}
			for _, o := range d.unsent {
				s.launch(t, d, o)
			}
			d.unsent = nil
		}
	}
	return took
}

func (s *swarm) launch(t rapid.TB, to *downloader, o assignment) {
	if o.From == "" {
		s.sent++
	} else if !slices.ContainsFunc(s.downloaders, func(d *downloader) bool { return d.id == o.From && d.has[o.Chunk] }) {
		t.Fatalf("%+v names a donor that lacks the chunk", o)
	}
	if s.free[o.From].Before(s.now) {
		s.free[o.From] = s.now
	}
	s.free[o.From] = s.free[o.From].Add(max(s.pace[o.From], 8*time.Millisecond))
	s.flights = append(s.flights, flight{to, o, s.free[o.From]})
}

func never() bool { return false }

func TestSubmitterSendsOneCopy(t *testing.T) {
	s := newSwarm(200, 8, nil)
	const oneCopy = 200 * 8 * time.Millisecond
	if took := s.play(t, s.downloaders, never); s.sent > 200 || took > oneCopy*3/2 {
		t.Errorf("sent %d chunks of 200 in %s", s.sent, took)
	}
}

func TestSlowDonorHoldsNobodyUp(t *testing.T) {
	s := newSwarm(200, 3, map[peer.ID]time.Duration{"0": time.Hour})
	if took := s.play(t, s.downloaders[1:], never); took > 3*time.Second {
		t.Errorf("took %s and %d chunks", took, s.sent)
	}
}

func TestEveryDonorFinishes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSwarm(rapid.IntRange(0, 40).Draw(t, "chunks"), rapid.IntRange(2, 5).Draw(t, "donors"), nil)
		fails := func() bool { return rapid.IntRange(0, 9).Draw(t, "luck") == 9 }
		leaver := s.downloaders[0]
		s.play(t, s.downloaders[:1], fails)
		s.leave(leaver)
		s.flights = slices.DeleteFunc(s.flights, func(f flight) bool { return f.to == leaver || f.assignment.From == leaver.id })
		s.play(t, s.downloaders, fails)
	})
}

func TestHostileDAGsAreRefused(t *testing.T) {
	block, err := leafPrefix().Sum([]byte("x"))
	nt.Must(t, err)
	o := dag{}
	inner := func(size uint64, child cid.Cid, times int) cid.Cid {
		node := merkledag.NodeWithData(unixfs.FilePBData(nil, size))
		nt.Must(t, node.SetLinks(slices.Repeat([]*ipld.Link{{Cid: child}}, times)))
		added, err := o.add(node.RawData())
		nt.Must(t, err)
		return added.Cid()
	}
	bomb := block
	for range 6 {
		bomb = inner(blockSize, bomb, 1000)
	}
	for name, link := range map[string]*ipld.Link{
		"escape":         {Name: "..%2Fup", Cid: block, Size: 1},
		"huge":           {Name: "a", Cid: block, Size: 1 << 62},
		"too few leaves": {Name: "a", Cid: inner(3*blockSize, block, 2)},
		"bomb":           {Name: "a", Cid: bomb},
	} {
		root, err := o.addPages([][]*ipld.Link{{link}})
		nt.Must(t, err)
		if _, err := newLayout(root, o); err == nil {
			t.Errorf("took a DAG with: %s", name)
		}
	}
}
