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
	// Serial changes whenever the card does, and whenever the member's agent starts.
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

	writing sync.Mutex
	// unsaved holds others' records that are in force although the disk refused them.
	unsaved []*entry
	current atomic.Pointer[edition]
}

// edition is the Membership at one moment.
type edition struct {
	identity identity
	// rosters includes circles that this machine is no longer in.
	rosters map[string]*roster
	// outdated is closed when the next edition takes over.
	outdated chan struct{}
	names    func() map[peer.ID]string
}

// Open loads the Membership, and creates the identity on first use.
func Open(db *store.DB) (*Membership, error) {
	b := &Membership{identities: store.NewTable[identity](db, identityTable), records: store.NewTable[Signed](db, recordTable)}
	hostname, _ := os.Hostname()
	b.hostname, _, _ = strings.Cut(hostname, ".")
	me, err := b.loadIdentity()
	if err != nil {
		return nil, fmt.Errorf("load this machine's identity: %w", err)
	}
	rosters, err := b.loadRosters()
	if err != nil {
		return nil, fmt.Errorf("load circles: %w", err)
	}
	b.issue(me, rosters)
	return b, nil
}

func (b *Membership) loadIdentity() (identity, error) {
	me, found, err := b.identities.Get(identityKey)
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
		if err := b.identities.Put(identityKey, me); err != nil {
			return me, err
		}
	}
	if b.key, err = crypto.UnmarshalPrivateKey(me.Key); err != nil {
		return me, err
	}
	b.self, err = peer.IDFromPrivateKey(b.key)
	return me, err
}

func (b *Membership) loadRosters() (map[string]*roster, error) {
	rosters := map[string]*roster{}
	entries := map[string][]*entry{}
	err := b.records.Each("", func(_ string, signed Signed) error {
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

func (b *Membership) issue(me identity, rosters map[string]*roster) {
	next := &edition{identity: me, rosters: rosters, outdated: make(chan struct{})}
	next.names = sync.OnceValue(func() map[peer.ID]string { return b.distinctNames(next) })
	if last := b.current.Swap(next); last != nil {
		close(last.outdated)
	}
}

// commit stores the records that made a roster, then puts it in force. The caller holds b.writing.
func (b *Membership) commit(r *roster, added []*entry) error {
	if len(added) == 0 {
		return nil
	}
	if err := b.save(added); err != nil {
		return err
	}
	b.enforce(r)
	return nil
}

// save stores records, after any that an earlier save left over.
func (b *Membership) save(added []*entry) error {
	records := map[string]Signed{}
	for _, e := range slices.Concat(b.unsaved, added) {
		records[e.storeKey()] = e.signed
	}
	if err := b.records.PutAll(records); err != nil {
		return fmt.Errorf("store circle records: %w", err)
	}
	b.unsaved = nil
	return nil
}

func (b *Membership) enforce(r *roster) {
	now := b.current.Load()
	rosters := maps.Clone(now.rosters)
	rosters[r.founding.Circle] = r
	b.issue(now.identity, rosters)
}

func (b *Membership) editIdentity(edit func(*identity)) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	now := b.current.Load()
	me := now.identity
	edit(&me)
	if err := b.identities.Put(identityKey, me); err != nil {
		return err
	}
	b.issue(me, now.rosters)
	return nil
}

// Self is this machine's lasting id.
func (b *Membership) Self() peer.ID { return b.self }

// Key is the private key behind Self.
func (b *Membership) Key() crypto.PrivKey { return b.key }

// Endpoint returns what SetEndpoint last stored.
func (b *Membership) Endpoint() Endpoint { return b.current.Load().identity.Endpoint }

// SetEndpoint stores where this machine listens.
func (b *Membership) SetEndpoint(endpoint Endpoint) error {
	return b.editIdentity(func(me *identity) { me.Endpoint = endpoint })
}

// Changed returns a channel that is closed at the next change to the Membership.
func (b *Membership) Changed() <-chan struct{} { return b.current.Load().outdated }

// Circles lists the circles that this machine is in, by name.
func (b *Membership) Circles() []Info {
	return b.list(func(r *roster) bool { return r.has(b.self) })
}

// RemovedFrom lists the circles from which another member has removed this machine.
func (b *Membership) RemovedFrom() []Info {
	return b.list(func(r *roster) bool { return !r.has(b.self) && r.expelled(b.self) })
}

// Common lists the circles that this machine and all the given ones are in together.
func (b *Membership) Common(members ...peer.ID) []Info {
	return b.list(func(r *roster) bool {
		return r.has(b.self) && !slices.ContainsFunc(members, func(member peer.ID) bool { return !r.has(member) })
	})
}

func (b *Membership) list(wanted func(*roster) bool) []Info {
	infos := []Info{}
	for _, r := range b.current.Load().rosters {
		if wanted(r) {
			infos = append(infos, r.info())
		}
	}
	slices.SortFunc(infos, func(a, b Info) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return infos
}

// Shares says whether this machine and the other are both in the circle.
func (b *Membership) Shares(other peer.ID, circleID string) bool {
	r := b.roster(circleID)
	return r.has(b.self) && r.has(other)
}

// Knows says whether this machine and the other are in any circle together.
func (b *Membership) Knows(other peer.ID) bool {
	for _, r := range b.current.Load().rosters {
		if r.has(b.self) && r.has(other) {
			return true
		}
	}
	return false
}

// Members lists the other members of a circle that this machine is in, in no order.
func (b *Membership) Members(circleID string) []Member {
	r := b.roster(circleID)
	if !r.has(b.self) {
		return nil
	}
	members := make([]Member, 0, len(r.seats))
	for id := range r.seats {
		if id != b.self {
			members = append(members, r.member(id))
		}
	}
	return members
}

// PeerRecord is a member's latest card in a circle. It is empty if there is none.
func (b *Membership) PeerRecord(member peer.ID, circleID string) PeerRecord {
	if r := b.roster(circleID); r != nil {
		return r.member(member).PeerRecord
	}
	return PeerRecord{}
}

func (b *Membership) roster(circleID string) *roster { return b.current.Load().rosters[circleID] }

func (r *roster) member(id peer.ID) Member {
	if card := r.cards[id]; card != nil {
		return Member{id, card.Presence.PeerRecord, card.Presence.Serial}
	}
	return Member{ID: id}
}

func (r *roster) expelled(member peer.ID) bool {
	for seat, removal := range r.ended {
		if taken := r.entries[seat]; taken != nil && taken.holder() == member && removal.Author != member {
			return true
		}
	}
	return false
}
