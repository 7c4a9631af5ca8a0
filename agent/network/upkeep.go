package network

import (
	"slices"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
	"zing/gridlet/wake"
)

const (
	// In a circle of up to meshSize others, everyone stays connected to everyone.
	meshSize = 16
	// In a larger one, each member keeps bucketLinks connections for each halving of the
	// distance between ids, as Kademlia does, so their number grows as the logarithm.
	bucketLinks = 2
	// linger is how long any other connection stays after its last use.
	linger       = 20 * time.Second
	upkeepPeriod = 5 * time.Second
)

func (n *Node) keepUp(changed <-chan struct{}, pause time.Duration) {
	timer := time.NewTimer(pause)
	defer timer.Stop()
	for {
		select {
		case <-changed:
		case <-n.wake:
		case <-timer.C:
		case <-n.ctx.Done():
			return
		}
		changed = n.membership.Changed()
		began := time.Now()
		timer.Reset(n.upkeep())
		// However fast events come, upkeep takes a small share of the time.
		wake.Sleep(n.ctx, min(10*time.Since(began), 100*time.Millisecond))
	}
}

// upkeep brings connections, cards and lookup tables in line with the Membership, and says when it is next due.
func (n *Node) upkeep() time.Duration {
	n.turn.Lock()
	defer n.turn.Unlock()
	if n.ctx.Err() != nil {
		return upkeepPeriod
	}
	circles := n.membership.Circles()
	members := map[string][]circle.Member{}
	for _, c := range circles {
		members[c.ID] = n.membership.Members(c.ID)
	}
	// A new card draws provider records, so the table for them comes first.
	n.tendTables(circles)
	n.tendReach(members)
	wanted, pause := n.dialNeighbours(members)
	n.hangUp(wanted)
	return pause
}

func (n *Node) dialNeighbours(circles map[string][]circle.Member) (map[peer.ID]bool, time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	serials := map[peer.ID]uint64{}
	for _, members := range circles {
		for _, member := range members {
			serials[member.ID] += member.Serial
		}
	}
	for id, l := range n.links {
		if serial, member := serials[id]; member && serial != l.tried && !l.online {
			l.failures, l.retry = 0, time.Time{}
		}
	}
	wanted := map[peer.ID]bool{}
	for circleID, members := range circles {
		for _, id := range n.neighbours(n.tables[circleID], members) {
			wanted[id] = true
		}
	}
	pause := upkeepPeriod
	for id := range wanted {
		l := n.link(id)
		switch wait := time.Until(l.retry); {
		case serials[id] == 0: // A newcomer with no card yet has no address, and is about to call.
		case l.online || (l.dials() > 0 && l.tried == serials[id]):
		case wait > 0:
			pause = min(pause, wait)
		default:
			n.dial(id, l)
		}
	}
	for id, l := range n.links {
		l.tried = serials[id]
	}
	return wanted, pause
}

// neighbours picks the members to stay connected to. Those that don't answer are tried
// again now and then, and meanwhile others stand in for them. It needs n.mu.
func (n *Node) neighbours(t *table, members []circle.Member) []peer.ID {
	if len(members) <= meshSize || t == nil {
		return memberIDs(members)
	}
	chosen := slices.Clone(t.layout.hubs)
	for _, bucket := range t.layout.buckets {
		live, silent := 0, 0
		for _, id := range bucket {
			count := &live
			if l := n.links[id]; l != nil && l.failures > 0 {
				count = &silent
			}
			if *count++; *count <= bucketLinks {
				chosen = append(chosen, id)
			}
			if live == bucketLinks {
				break
			}
		}
	}
	return chosen
}

// layout is a large circle as one member sees it. It is worked out only when the records change.
type layout struct {
	digest circle.Digest
	// buckets holds the members, nearest first, by how many leading bits they share with this one.
	buckets map[int][]peer.ID
	// hubs are reachable members, through which a circle split by NATs or a partition holds together.
	hubs []peer.ID
}

func (n *Node) layOut(circleID string) layout {
	l := layout{digest: n.membership.Digest(circleID), buckets: map[int][]peer.ID{}}
	members, self := n.membership.Members(circleID), kbucket.ConvertPeerID(n.membership.Self())
	for _, id := range kbucket.SortClosestPeers(memberIDs(members), self) {
		shared := kbucket.CommonPrefixLen(self, kbucket.ConvertPeerID(id))
		l.buckets[shared] = append(l.buckets[shared], id)
	}
	reachable := memberIDs(slices.DeleteFunc(members, func(m circle.Member) bool { return !m.PeerRecord.Reachable }))
	slices.Sort(reachable)
	after, _ := slices.BinarySearch(reachable, n.membership.Self())
	l.hubs = slices.Concat(reachable[after:], reachable[:after])[:min(len(reachable), circle.MaxPeerRelays)]
	return l
}

func memberIDs(members []circle.Member) []peer.ID {
	ids := make([]peer.ID, len(members))
	for i, member := range members {
		ids[i] = member.ID
	}
	return ids
}

// hangUp closes the connections of removed members and of strangers who have had their
// moment, and those that this side opened and no longer needs.
func (n *Node) hangUp(wanted map[peer.ID]bool) {
	var doomed []p2p.Conn
	n.mu.Lock()
	for id, l := range n.links {
		conns := n.host.Network().ConnsToPeer(id)
		if slices.ContainsFunc(l.circles, func(c circle.Info) bool { return !n.membership.Shares(id, c.ID) }) {
			l.online, l.circles = false, nil
			doomed = append(doomed, conns...)
			continue
		}
		known := n.membership.Knows(id)
		if !known && len(conns) == 0 && l.dials() == 0 && time.Since(l.dialled) > natMemory {
			delete(n.links, id)
		}
		needed := wanted[id] || n.reach.relays[id] != nil || time.Since(l.used) < linger
		for _, conn := range conns {
			age := time.Since(conn.Stat().Opened)
			outdone := relayed(conn.RemoteMultiaddr()) && slices.ContainsFunc(conns, direct)
			spare := conn.Stat().Direction == p2p.DirOutbound && age > linger && (!needed || outdone) && !busy(conn)
			if spare || (!known && age > strangerGrace) {
				doomed = append(doomed, conn)
			}
		}
	}
	n.mu.Unlock()
	for _, conn := range doomed {
		_ = conn.Close()
	}
}

// busy says whether a connection carries anything but the streams that the DHT leaves open.
func busy(conn p2p.Conn) bool {
	return slices.ContainsFunc(conn.GetStreams(), func(s Stream) bool { return s.Protocol() != lookupProtocol })
}
