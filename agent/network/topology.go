package network

import (
	"slices"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
)

const (
	// In a circle of up to meshSize others, everyone stays connected to everyone.
	meshSize = 16
	// In a larger one, each member keeps bucketLinks connections for each halving of the
	// distance between ids, as Kademlia does, so their number grows as the logarithm.
	bucketLinks = 2
)

// topology chooses the members to stay connected to. It does no I/O.
type topology struct {
	self  peer.ID
	views map[string]circleView
}

// circleView is a circle as one member sees it. It is worked out only when the records change.
type circleView struct {
	digest circle.Digest
	// always holds all of a small circle, and of a large one the reachable members that join it across NATs.
	always []peer.ID
	// buckets holds a large circle's members, nearest first, by how many leading bits they share with this one.
	buckets map[int][]peer.ID
}

func (t *topology) update(circles map[string][]circle.Member, digests map[string]circle.Digest) {
	views := map[string]circleView{}
	for id, members := range circles {
		if views[id] = t.views[id]; len(members) <= meshSize {
			views[id] = circleView{always: memberIDs(members)}
		} else if views[id].digest != digests[id] {
			views[id] = t.view(members, digests[id])
		}
	}
	t.views = views
}

func (t *topology) view(members []circle.Member, digest circle.Digest) circleView {
	view, self := circleView{digest: digest, buckets: map[int][]peer.ID{}}, kbucket.ConvertPeerID(t.self)
	for _, id := range kbucket.SortClosestPeers(memberIDs(members), self) {
		shared := kbucket.CommonPrefixLen(self, kbucket.ConvertPeerID(id))
		view.buckets[shared] = append(view.buckets[shared], id)
	}
	reachable := memberIDs(slices.DeleteFunc(slices.Clone(members), func(m circle.Member) bool { return !m.PeerRecord.Reachable }))
	slices.Sort(reachable)
	after, _ := slices.BinarySearch(reachable, t.self)
	view.always = slices.Concat(reachable[after:], reachable[:after])[:min(len(reachable), circle.MaxPeerRelays)]
	return view
}

// neighbours includes members that are failing, to be retried, and others to stand in for them meanwhile.
func (t *topology) neighbours(failing func(peer.ID) bool) map[peer.ID]bool {
	chosen := map[peer.ID]bool{}
	for _, view := range t.views {
		for _, id := range view.always {
			chosen[id] = true
		}
		for _, bucket := range view.buckets {
			seen := map[bool]int{} // By whether they are failing.
			for i := 0; i < len(bucket) && seen[false] < bucketLinks; i++ {
				kind := failing(bucket[i])
				if seen[kind]++; seen[kind] <= bucketLinks {
					chosen[bucket[i]] = true
				}
			}
		}
	}
	return chosen
}

func memberIDs(members []circle.Member) []peer.ID {
	ids := make([]peer.ID, len(members))
	for i, member := range members {
		ids[i] = member.ID
	}
	return ids
}
