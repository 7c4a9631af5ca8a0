// Package circle keeps this machine's identity and the signed records that say who belongs
// to its circles. It does no networking.
package circle

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/store"
	"zing/agent/wire"
)

// Info describes a circle.
type Info struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Open means that anyone who has the standing invite can join.
	Open bool `json:"open"`
}

// Member is another machine in a circle.
type Member struct {
	ID         peer.ID
	PeerRecord PeerRecord
	// Serial changes whenever the peer record does, and whenever the member's agent starts.
	Serial uint64
}

// Endpoint is where this machine listens, kept so that members find it there again.
type Endpoint struct {
	// Listen holds the multiaddrs last asked for, and is empty for the default ones.
	Listen []string
	// Port is the one last used where any port would do.
	Port int
	// Outside is a host:port at which the owner says that others reach this machine.
	Outside string
}

type identity struct {
	Key []byte
	// Name is empty while the machine goes by its host name.
	Name     string
	Endpoint Endpoint
	// Nicknames are the owner's own names for other machines, by id.
	Nicknames map[string]string `cbor:",omitempty"`
}

const (
	identityTable = "identity"
	identityKey   = "self"
	recordTable   = "circles"
)

// ValidRecord is the [store.Validator] for this package's tables.
func ValidRecord(table, key string, value []byte) bool {
	switch table {
	case identityTable:
		me, _ := wire.Unmarshal[identity](value)
		private, err := crypto.UnmarshalPrivateKey(me.Key)
		if err != nil || key != identityKey {
			return false
		}
		signature, _ := private.Sign(value)
		matches, _ := private.GetPublic().Verify(value, signature)
		return matches
	case recordTable:
		signed, _ := wire.Unmarshal[Signed](value)
		e, err := decode(signed)
		return err == nil && e.storeKey() == key && e.verify() == nil
	}
	return true
}

// Membership holds the identity and the circles. It is safe for concurrent use, and reads never wait.
type Membership struct {
	key        crypto.PrivKey
	self       peer.ID
	hostname   string
	identities store.Table[identity]
	records    store.Table[Signed]

	mu sync.Mutex
	// unsaved holds others' records that are in force although the disk refused them.
	unsaved []*entry
	current atomic.Pointer[snapshot]
}

// snapshot is the Membership at one moment.
type snapshot struct {
	identity identity
	// rosters includes circles that this machine is no longer in.
	rosters map[string]*roster
	// outdated is closed when the next snapshot takes over.
	outdated chan struct{}
	names    func() map[peer.ID]string
}

// Open loads the Membership, and creates the identity on first use.
func Open(db *store.DB) (*Membership, error) {
	m := &Membership{identities: store.NewTable[identity](db, identityTable), records: store.NewTable[Signed](db, recordTable)}
	hostname, _ := os.Hostname()
	m.hostname, _, _ = strings.Cut(hostname, ".")
	me, err := m.loadIdentity()
	if err != nil {
		return nil, fmt.Errorf("load this machine's identity: %w", err)
	}
	rosters, err := m.loadRosters()
	if err != nil {
		return nil, fmt.Errorf("load circles: %w", err)
	}
	m.setCurrent(me, rosters)
	return m, nil
}

func (m *Membership) loadIdentity() (identity, error) {
	me, found, err := m.identities.Get(identityKey)
	if err != nil {
		return me, err
	}
	if !found {
		key, _, err := crypto.GenerateEd25519Key(rand.Reader)
		if err != nil {
			return me, err
		}
		if me.Key, err = crypto.MarshalPrivateKey(key); err != nil {
			return me, err
		}
		if err := m.identities.Put(identityKey, me); err != nil {
			return me, err
		}
	}
	if m.key, err = crypto.UnmarshalPrivateKey(me.Key); err != nil {
		return me, err
	}
	m.self, err = peer.IDFromPrivateKey(m.key)
	return me, err
}

func (m *Membership) loadRosters() (map[string]*roster, error) {
	rosters := map[string]*roster{}
	entries := map[string][]*entry{}
	err := m.records.Each("", func(_ string, signed Signed) error {
		e, err := decode(signed)
		if err != nil {
			return err
		}
		if e.Founding != nil {
			rosters[e.Circle] = newRoster(e)
		} else {
			entries[e.Circle] = append(entries[e.Circle], e)
		}
		return nil
	})
	for id, r := range rosters {
		rosters[id], _ = r.with(entries[id])
	}
	return rosters, err
}

func (m *Membership) setCurrent(me identity, rosters map[string]*roster) {
	next := &snapshot{identity: me, rosters: rosters, outdated: make(chan struct{})}
	next.names = sync.OnceValue(func() map[peer.ID]string { return m.distinctNames(next) })
	if last := m.current.Swap(next); last != nil {
		close(last.outdated)
	}
}

// commit stores the records that made a roster, then puts it in force. The caller holds m.mu.
func (m *Membership) commit(r *roster, added []*entry) error {
	if len(added) == 0 {
		return nil
	}
	if err := m.save(added); err != nil {
		return err
	}
	m.apply(r)
	return nil
}

// save stores records, after any that an earlier save left over.
func (m *Membership) save(added []*entry) error {
	records := map[string]Signed{}
	for _, e := range slices.Concat(m.unsaved, added) {
		records[e.storeKey()] = e.signed
	}
	if err := m.records.PutAll(records); err != nil {
		return fmt.Errorf("store circle records: %w", err)
	}
	m.unsaved = nil
	return nil
}

func (m *Membership) apply(r *roster) {
	now := m.current.Load()
	rosters := maps.Clone(now.rosters)
	rosters[r.founding.Circle] = r
	m.setCurrent(now.identity, rosters)
}

func (m *Membership) editIdentity(edit func(*identity)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.current.Load()
	me := now.identity
	edit(&me)
	if err := m.identities.Put(identityKey, me); err != nil {
		return err
	}
	m.setCurrent(me, now.rosters)
	return nil
}

// Self is this machine's lasting id.
func (m *Membership) Self() peer.ID { return m.self }

// Key is the private key behind Self.
func (m *Membership) Key() crypto.PrivKey { return m.key }

// Endpoint returns what SetEndpoint last stored.
func (m *Membership) Endpoint() Endpoint { return m.current.Load().identity.Endpoint }

// SetEndpoint stores where this machine listens.
func (m *Membership) SetEndpoint(endpoint Endpoint) error {
	return m.editIdentity(func(me *identity) { me.Endpoint = endpoint })
}

// Changed returns a channel that is closed at the next change to the Membership.
func (m *Membership) Changed() <-chan struct{} { return m.current.Load().outdated }

// Circles lists the circles that this machine is in, by name.
func (m *Membership) Circles() []Info {
	return m.list(func(r *roster) bool { return r.has(m.self) })
}

// RemovedFrom lists the circles from which another member has removed this machine.
func (m *Membership) RemovedFrom() []Info {
	return m.list(func(r *roster) bool { return !r.has(m.self) && r.wasRemoved(m.self) })
}

// Common lists the circles that this machine and all the given ones are in together.
func (m *Membership) Common(members ...peer.ID) []Info {
	return m.list(func(r *roster) bool {
		return r.has(m.self) && !slices.ContainsFunc(members, func(member peer.ID) bool { return !r.has(member) })
	})
}

func (m *Membership) list(wanted func(*roster) bool) []Info {
	infos := []Info{}
	for _, r := range m.current.Load().rosters {
		if wanted(r) {
			infos = append(infos, r.info())
		}
	}
	slices.SortFunc(infos, func(a, b Info) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return infos
}

// Shares says whether this machine and the other are both in the circle.
func (m *Membership) Shares(other peer.ID, circleID string) bool {
	r := m.roster(circleID)
	return r.has(m.self) && r.has(other)
}

// Knows says whether this machine and the other are in any circle together.
func (m *Membership) Knows(other peer.ID) bool {
	for _, r := range m.current.Load().rosters {
		if r.has(m.self) && r.has(other) {
			return true
		}
	}
	return false
}

// Members lists the other members of a circle that this machine is in, in no order.
func (m *Membership) Members(circleID string) []Member {
	r := m.roster(circleID)
	if !r.has(m.self) {
		return nil
	}
	members := make([]Member, 0, len(r.grants))
	for id := range r.grants {
		if id != m.self {
			members = append(members, r.member(id))
		}
	}
	return members
}

// PeerRecord is a member's latest peer record in a circle. It is empty if there is none.
func (m *Membership) PeerRecord(member peer.ID, circleID string) PeerRecord {
	if r := m.roster(circleID); r != nil {
		return r.member(member).PeerRecord
	}
	return PeerRecord{}
}

func (m *Membership) roster(circleID string) *roster { return m.current.Load().rosters[circleID] }

func (r *roster) member(id peer.ID) Member {
	if peerRecord := r.peerRecords[id]; peerRecord != nil {
		return Member{id, peerRecord.Presence.PeerRecord, peerRecord.Presence.Serial}
	}
	return Member{ID: id}
}

func (r *roster) wasRemoved(member peer.ID) bool {
	for grant, removal := range r.ended {
		if taken := r.entries[grant]; taken != nil && taken.grantee() == member && removal.Author != member {
			return true
		}
	}
	return false
}
