package circle

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
)

// Digest sums up a circle's records in buckets, by the first bits of their hashes, so that
// two members need to compare only the buckets in which they differ.
type Digest [32][12]byte

func (h Hash) bucket() int { return int(h[0]) % len(Digest{}) }

func (r *roster) summarise() Digest {
	var buckets [len(Digest{})][]byte
	for _, hash := range slices.SortedFunc(maps.Keys(r.entries), Hash.compare) {
		buckets[hash.bucket()] = append(buckets[hash.bucket()], hash[:]...)
	}
	var digest Digest
	for i, bucket := range buckets {
		sum := sha256.Sum256(bucket)
		copy(digest[i][:], sum[:])
	}
	return digest
}

// Digest sums up the records held of a circle.
func (m *Membership) Digest(circleID string) Digest {
	if r := m.roster(circleID); r != nil {
		return r.digest()
	}
	return Digest{}
}

// RemovalCount counts the memberships that have ended in a circle.
func (m *Membership) RemovalCount(circleID string) int {
	if r := m.roster(circleID); r != nil {
		return len(r.ended)
	}
	return 0
}

// Differing lists the records held here in the buckets where another digest differs.
func (m *Membership) Differing(circleID string, theirs Digest) []Hash {
	r := m.roster(circleID)
	if r == nil || r.digest() == theirs {
		return nil
	}
	mine := r.digest()
	var hashes []Hash
	for hash := range r.entries {
		if mine[hash.bucket()] != theirs[hash.bucket()] {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// Records returns those of the named records that are held.
func (m *Membership) Records(circleID string, hashes []Hash) []Signed {
	r := m.roster(circleID)
	var records []Signed
	for _, hash := range hashes[:min(len(hashes), MaxRecords)] {
		if r != nil && r.entries[hash] != nil {
			records = append(records, r.entries[hash].signed)
		}
	}
	return records
}

// Missing returns those of the hashes whose records are not held.
func (m *Membership) Missing(circleID string, hashes []Hash) []Hash {
	r := m.roster(circleID)
	return slices.DeleteFunc(slices.Clone(hashes), func(hash Hash) bool { return r == nil || r.entries[hash] != nil })
}

// Proof returns the records that show a machine to be a member, or to be one no longer,
// to someone who knows only the founding.
func (m *Membership) Proof(circleID string, member peer.ID) []Signed {
	r := m.roster(circleID)
	if r == nil {
		return nil
	}
	var proof []Signed
	trace := func(e *entry) {
		for ; e.Founding == nil; e = r.entries[e.Grant] {
			proof = append(proof, e.signed)
		}
	}
	if r.has(member) {
		trace(r.grants[member][0])
		return proof
	}
	for hash, removal := range r.ended {
		if grant := r.entries[hash]; grant != nil && grant.grantee() == member {
			trace(removal)
		}
	}
	return proof
}

// RemovalProof returns the records that tell a machine why it no longer shares a circle with
// this one. A machine that never was a member gets none.
func (m *Membership) RemovalProof(circleID string, other peer.ID) []Signed {
	if m.roster(circleID).has(other) {
		return m.Proof(circleID, m.self)
	}
	return m.Proof(circleID, other)
}

// Merge takes records from another machine. Of one that is not a member it takes only
// admissions, and only if they make it one: a removed machine has no say.
func (m *Membership) Merge(circleID string, from peer.ID, records []Signed) error {
	r := m.roster(circleID)
	if r == nil {
		return errNotMember
	}
	entries, err := verified(records, r.entries)
	if err != nil || len(entries) == 0 {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	r = m.roster(circleID)
	if !r.has(from) {
		entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.Admission == nil })
	}
	next, added := r.with(entries)
	if len(added) == 0 || (!r.has(from) && !next.has(from)) {
		return nil
	}
	// A full disk must not keep a removal from taking effect, nor members from meeting.
	// Whatever a restart loses, the first member that connects sends again.
	if m.save(added) != nil {
		m.unsaved = slices.DeleteFunc(append(m.unsaved, added...), func(e *entry) bool { return next.entries[e.hash] == nil && e.Circle == circleID })
	}
	m.apply(next)
	return nil
}

// verified decodes and checks the records that are not known already.
func verified(records []Signed, known map[Hash]*entry) ([]*entry, error) {
	var entries []*entry
	for _, signed := range records {
		if known[sha256.Sum256(signed.Body)] != nil {
			continue
		}
		e, err := decode(signed)
		if err != nil {
			return nil, err
		}
		if err := e.verify(); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}
