package circle

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/wire"
)

// Limits on what a circle holds, so that no member can fill the others' disks.
const (
	MaxRecords    = 30_000
	MaxPeerAddrs  = 24
	MaxPeerRelays = 2

	maxRecordSize  = 2 << 10
	maxRemovalSize = 1 << 20
)

// signingDomain versions the records, and keeps their signatures from meaning anything elsewhere.
const signingDomain = "zing circle record 1\x00"

// Hash names a record by its content.
type Hash [sha256.Size]byte

func (h Hash) compare(other Hash) int { return bytes.Compare(h[:], other[:]) }

// Signed is a record as it is stored and as it travels.
type Signed struct {
	Body      []byte
	Signature []byte
}

// PeerRecord is the name and addresses that a member publishes to one circle.
type PeerRecord struct {
	Name string
	// Addrs are multiaddrs in binary form.
	Addrs [][]byte `cbor:",omitempty"`
	// Relays are members of the same circle that pass connections on to this one.
	Relays []peer.ID `cbor:",omitempty"`
	// Reachable means that a machine on another network has dialled this one unasked.
	Reachable bool `cbor:",omitempty"`
}

func (c PeerRecord) equal(other PeerRecord) bool {
	mine, _ := wire.Marshal(c)
	theirs, _ := wire.Marshal(other)
	return bytes.Equal(mine, theirs)
}

// record is one signed statement. Exactly one of its pointers is set.
//
// A founding or an admission is a grant of membership, named by that record's hash. Every other
// record cites its author's grant, so a member that is removed and invited again starts afresh.
type record struct {
	Circle string `cbor:",omitempty"`
	Author peer.ID
	Grant  Hash `cbor:"Seat,omitzero"`
	// Time, in Unix nanoseconds, only breaks ties: clocks can be wrong.
	Time int64

	Founding   *founding   `cbor:",omitempty"`
	Invitation *invitation `cbor:",omitempty"`
	Admission  *admission  `cbor:",omitempty"`
	Removal    *removal    `cbor:",omitempty"`
	Presence   *presence   `cbor:",omitempty"`
}

type founding struct {
	Name string
	Open bool
}

type invitation struct {
	// Token is the hash of the secret in the code.
	Token Hash
	// Expires is in Unix seconds, and 0 for a standing invite.
	Expires int64
}

type admission struct {
	Member peer.ID
	// Token is that of the invitation used.
	Token Hash
}

type removal struct {
	Grant Hash `cbor:"Seat"`
	// Keep lists the admissions and removals made under that grant that stay valid.
	// Whatever else it signs is void, whichever date it bears.
	Keep []Hash
}

type presence struct {
	// Serial rises with each peer record of one member, and only the highest is kept.
	Serial     uint64
	PeerRecord PeerRecord `cbor:"Card"`
}

// entry is a decoded record.
type entry struct {
	record
	hash   Hash
	signed Signed
	// depth counts the admissions between the founding and this record.
	depth int
}

func sign(key crypto.PrivKey, r record) (*entry, error) {
	body, err := wire.Marshal(r)
	if err != nil {
		return nil, err
	}
	signature, err := key.Sign(append([]byte(signingDomain), body...))
	if err != nil {
		return nil, err
	}
	return decode(Signed{body, signature})
}

// decode checks a record's form, but not its signature.
func decode(signed Signed) (*entry, error) {
	r, err := wire.Unmarshal[record](signed.Body)
	if err != nil {
		return nil, fmt.Errorf("unreadable circle record: %w", err)
	}
	e := &entry{record: r, hash: sha256.Sum256(signed.Body), signed: signed}
	if !e.wellFormed() {
		return nil, errors.New("malformed circle record")
	}
	if r.Founding != nil {
		e.Circle = letters.EncodeToString(e.hash[:15])
	}
	return e, nil
}

func (e *entry) wellFormed() bool {
	kinds := 0
	for _, set := range []bool{e.Founding != nil, e.Invitation != nil, e.Admission != nil, e.Removal != nil, e.Presence != nil} {
		if set {
			kinds++
		}
	}
	switch {
	case kinds != 1 || e.Author == "":
		return false
	case e.Removal != nil:
		return len(e.signed.Body) <= maxRemovalSize && len(e.Removal.Keep)*sha256.Size <= len(e.signed.Body)
	case e.Admission != nil && e.Admission.Member == "":
		return false
	case e.Presence != nil && (len(e.Presence.PeerRecord.Addrs) > MaxPeerAddrs || len(e.Presence.PeerRecord.Relays) > MaxPeerRelays):
		return false
	}
	return len(e.signed.Body) <= maxRecordSize
}

func (e *entry) verify() error {
	key, err := e.Author.ExtractPublicKey()
	if err != nil {
		return fmt.Errorf("circle record by %s: %w", e.Author, err)
	}
	if good, err := key.Verify(append([]byte(signingDomain), e.signed.Body...), e.signed.Signature); err != nil || !good {
		return fmt.Errorf("a circle record is not signed by its author, %s", e.Author)
	}
	return nil
}

// grantee is the machine that this record makes a member, if any.
func (e *entry) grantee() peer.ID {
	switch {
	case e.Founding != nil:
		return e.Author
	case e.Admission != nil:
		return e.Admission.Member
	}
	return ""
}

// storeKey makes a member's new peer record replace its last one.
func (e *entry) storeKey() string {
	if e.Presence != nil {
		return e.Circle + "/card/" + e.Author.String()
	}
	return e.Circle + "/" + letters.EncodeToString(e.hash[:])
}
