package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
	"zing/gridlet/wake"
)

const (
	dialTimeout = 8 * time.Second
	firstRetry  = 100 * time.Millisecond
	lastRetry   = 30 * time.Second
	// linger is how long a connection to a member that is no neighbour stays after its last use.
	linger = 20 * time.Second
	// punchTimeout is how long a new stream waits for a direct connection to replace a fresh relayed one.
	punchTimeout = 2 * time.Second
)

var errOffline = errors.New("is offline or out of reach")

// link is the state of this machine's contact with one peer.
type link struct {
	// online means connected, and that each side has shown the other that it is a member.
	online bool
	// circles are those shared with the peer when it last came online, and arrival numbers that event.
	circles []circle.Info
	arrival int
	// synced holds, for each circle, the digest of the records that the peer is known to hold.
	synced map[string]circle.Digest

	// attempts counts the dials begun, and ended those that are over.
	attempts, ended int
	failures        int
	problem         error
	retry           time.Time
	// serial sums up the peer records behind the last dial. A new one is worth a dial at once.
	serial uint64
	// dialled is when any packet last went out to open a connection.
	dialled time.Time
	// used is when a stream was last asked for, by either side.
	used time.Time
}

func (l *link) dials() int { return l.attempts - l.ended }

// links dials members, retries with backoff, and knows who is online.
type links struct {
	host *stack
	// handshake has both sides prove membership of a circle, and calls verified if they do.
	handshake func(ctx context.Context, id peer.ID, circleID string) error
	// onChange is called, with mu held, when a member of these circles comes online or goes offline.
	onChange func(id peer.ID, circles []circle.Info, online bool)
	started  time.Time
	// progress fires whenever a dial ends, a connection opens or a member comes online.
	progress wake.Broadcast

	mu       sync.Mutex
	byPeer   map[peer.ID]*link
	arrivals int
}

// link needs ls.mu.
func (ls *links) link(id peer.ID) *link {
	if ls.byPeer[id] == nil {
		ls.byPeer[id] = &link{synced: map[string]circle.Digest{}}
	}
	return ls.byPeer[id]
}

// with reads or changes one link.
func (ls *links) with(id peer.ID, use func(*link)) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	use(ls.link(id))
}

// get returns a copy of a link, whose map must not be read.
func (ls *links) get(id peer.ID) link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return *cmp.Or(ls.byPeer[id], &link{})
}

// where lists the peers whose links match, by id.
func (ls *links) where(matches func(peer.ID, *link) bool) (ids []peer.ID) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for id, l := range ls.byPeer {
		if matches(id, l) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (ls *links) online(circleID string) []peer.ID {
	return ls.where(func(id peer.ID, l *link) bool { return l.online && ls.host.membership.Shares(id, circleID) })
}

func (ls *links) connect(ctx context.Context, id peer.ID) error {
	name := ls.host.membership.Name(id)
	if id == ls.host.ID() || !ls.host.membership.Knows(id) {
		return fmt.Errorf("%s is not another member of this machine's circles", name)
	}
	var attempt int
	ls.with(id, func(l *link) {
		if l.used = time.Now(); !l.online {
			ls.dial(id, l)
		}
		attempt = l.attempts
	})
	for {
		progress := ls.progress.Next()
		if l := ls.get(id); l.online {
			return nil
		} else if l.ended >= attempt {
			return cmp.Or(l.problem, fmt.Errorf("%s %w", name, errOffline))
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return fmt.Errorf("%s %w: %w", name, errOffline, ctx.Err())
		}
	}
}

// dial starts an attempt to bring a member online. Attempts may overlap: the swarm merges them. It needs ls.mu.
func (ls *links) dial(id peer.ID, l *link) {
	if l.dials() <= 2 && ls.host.tasks.run(func(ctx context.Context) {
		err := ls.bringOnline(ctx, id)
		ls.mu.Lock()
		defer ls.mu.Unlock()
		if l.ended++; err != nil && !l.online {
			ls.host.log.Debug("dial failed", "peer", id, "error", err)
			l.problem = err
			l.failures++
			pause := min(firstRetry<<min(l.failures, 16), lastRetry)
			l.retry = time.Now().Add(pause/2 + rand.N(pause/2))
		}
		ls.noteProgress()
	}) {
		l.attempts++
	}
}

func (ls *links) bringOnline(ctx context.Context, id peer.ID) error {
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	if err := ls.host.dial(ctx, id, ls.host.routesTo(id)); err != nil {
		ls.host.log.Debug("no connection", "peer", id, "error", err)
		return fmt.Errorf("%s %w", ls.host.membership.Name(id), errOffline)
	}
	err := fmt.Errorf("%s is no longer a member", ls.host.membership.Name(id))
	for _, shared := range ls.host.membership.Common(id) {
		err = ls.handshake(ctx, id, shared.ID)
	}
	return err
}

// verified records a handshake that found both sides to be members.
func (ls *links) verified(id peer.ID, circleID string, held circle.Digest) {
	ls.with(id, func(l *link) {
		l.synced[circleID] = held
		known := slices.ContainsFunc(l.circles, func(c circle.Info) bool { return c.ID == circleID })
		if l.online && known || ls.host.Network().Connectedness(id) != p2p.Connected {
			return
		}
		ls.arrivals++
		l.online, l.circles, l.arrival, l.failures, l.problem = true, ls.host.membership.Common(id), ls.arrivals, 0, nil
		ls.onChange(id, l.circles, true)
		ls.noteProgress()
	})
}

func (ls *links) noteProgress() {
	ls.progress.Fire()
	wake.Nudge(ls.host.wake)
}

func (ls *links) connClosed(_ p2p.Network, conn p2p.Conn) {
	id := conn.RemotePeer()
	ls.with(id, func(l *link) {
		if l.online && ls.host.Network().Connectedness(id) != p2p.Connected {
			l.online, l.retry = false, time.Now().Add(firstRetry/2+rand.N(firstRetry))
			clear(l.synced)
			ls.onChange(id, l.circles, false)
		}
	})
	wake.Nudge(ls.host.wake)
}

// dropDeadConns closes the connections that a peer lost silently, by sleeping,
// crashing or moving to another network. New streams would otherwise go down them.
func (ls *links) dropDeadConns(live p2p.Conn) {
	const simultaneous = 2 * time.Second
	for _, conn := range ls.host.Network().ConnsToPeer(live.RemotePeer()) {
		if live.Stat().Opened.Sub(conn.Stat().Opened) > simultaneous {
			_ = conn.Close()
			// It counts as arriving again, for the sake of those whose streams were just cut.
			ls.with(live.RemotePeer(), func(l *link) { l.circles = nil })
		}
	}
}

func (ls *links) resetBackoff() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.byPeer {
		l.failures, l.retry = 0, time.Time{}
	}
}

// dialNeighbours returns the members to stay connected to, and the time until the next retry.
func (ls *links) dialNeighbours(circles map[string][]circle.Member, t *topology) (map[peer.ID]bool, time.Duration) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	serials := map[peer.ID]uint64{}
	for _, members := range circles {
		for _, member := range members {
			serials[member.ID] += member.Serial
		}
	}
	for id, l := range ls.byPeer {
		if serial, member := serials[id]; member && serial != l.serial && !l.online {
			l.failures, l.retry = 0, time.Time{}
		}
	}
	wanted := t.neighbours(func(id peer.ID) bool { return ls.byPeer[id] != nil && ls.byPeer[id].failures > 0 })
	pause := upkeepPeriod
	for id := range wanted {
		l := ls.link(id)
		switch wait := time.Until(l.retry); {
		case serials[id] == 0: // A newcomer with no peer record has no address, and is about to connect.
		case l.online || (l.dials() > 0 && l.serial == serials[id]):
		case wait > 0:
			pause = min(pause, wait)
		default:
			ls.dial(id, l)
		}
	}
	for id, l := range ls.byPeer {
		l.serial = serials[id]
	}
	return wanted, pause
}

// prune closes the connections of removed members, those of strangers whose grace is over,
// and those that this side opened and no longer needs.
func (ls *links) prune(wanted func(peer.ID) bool) {
	var closing []p2p.Conn
	ls.mu.Lock()
	for id, l := range ls.byPeer {
		conns := ls.host.Network().ConnsToPeer(id)
		if slices.ContainsFunc(l.circles, func(c circle.Info) bool { return !ls.host.membership.Shares(id, c.ID) }) {
			l.online, l.circles = false, nil
			closing = append(closing, conns...)
			continue
		}
		known := ls.host.membership.Knows(id)
		if !known && len(conns) == 0 && l.dials() == 0 && time.Since(l.dialled) > natTimeout {
			delete(ls.byPeer, id)
		}
		needed := wanted(id) || time.Since(l.used) < linger
		for _, conn := range conns {
			age := time.Since(conn.Stat().Opened)
			superseded := !direct(conn) && slices.ContainsFunc(conns, direct)
			// The DHT leaves its streams open.
			busy := slices.ContainsFunc(conn.GetStreams(), func(s Stream) bool { return s.Protocol() != lookupProtocol })
			spare := conn.Stat().Direction == p2p.DirOutbound && age > linger && (!needed || superseded) && !busy
			pairing := slices.ContainsFunc(conn.GetStreams(), func(s Stream) bool { return s.Protocol() == pairProtocol })
			if spare || (!known && age > strangerGrace && !pairing) {
				closing = append(closing, conn)
			}
		}
	}
	ls.mu.Unlock()
	for _, conn := range closing {
		_ = conn.Close()
	}
}

// awaitDirect gives a hole punch a moment, because a stream stays on the connection that it starts on.
func (ls *links) awaitDirect(ctx context.Context, id peer.ID) {
	for ctx.Err() == nil {
		progress := ls.progress.Next()
		conns := ls.host.Network().ConnsToPeer(id)
		if len(conns) == 0 || slices.ContainsFunc(conns, direct) {
			return
		}
		select {
		case <-progress:
		case <-ctx.Done():
		case <-time.After(punchTimeout - time.Since(conns[0].Stat().Opened)):
			return
		}
	}
}

func (ls *links) settled(ctx context.Context) {
	const leastGrace = 50 * time.Millisecond
	var grace <-chan time.Time
	for ctx.Err() == nil {
		progress, age := ls.progress.Next(), time.Since(ls.started)
		if age > dialTimeout || ls.where(func(_ peer.ID, l *link) bool { return l.dials() > 0 && l.failures == 0 && !l.online }) == nil {
			return
		}
		if grace == nil && ls.where(func(_ peer.ID, l *link) bool { return l.online }) != nil {
			grace = time.After(min(max(leastGrace, age), time.Second))
		}
		select {
		case <-progress:
		case <-ctx.Done():
		case <-grace:
			return
		}
	}
}

func (ls *links) watchArrivals(ctx context.Context) <-chan peer.ID {
	ls.mu.Lock()
	seen := ls.arrivals
	ls.mu.Unlock()
	return ls.host.tasks.stream(ctx, func(ctx context.Context, emit func(peer.ID)) {
		for ctx.Err() == nil {
			progress, since := ls.progress.Next(), seen
			for _, id := range ls.where(func(_ peer.ID, l *link) bool { seen = max(seen, l.arrival); return l.arrival > since }) {
				emit(id)
			}
			select {
			case <-progress:
			case <-ctx.Done():
			}
		}
	})
}
