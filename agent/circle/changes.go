package circle

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

// Reasons for which Admit turns a machine away.
var (
	ErrUnknownInvite = errors.New("the circle does not know this invite, or its maker has left; ask for a new one")
	ErrUsedInvite    = errors.New("this invite has been used, and each works once; ask for a new one")
	ErrExpiredInvite = errors.New("this invite has expired, or a member's clock is wrong; ask for a new one")
	ErrRemoved       = errors.New("this machine was removed from the circle")
)

var errNotMember = errors.New("this machine is not in that circle")

// Secret is the part of an invite that only its bearer knows.
type Secret [16]byte

func (s Secret) token() Hash { return sha256.Sum256(s[:]) }

// Create starts a circle. With no name it takes this machine's.
func (m *Membership) Create(name string, open bool) (Info, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name, err := checkName(cmp.Or(name, m.ownName(m.current.Load())))
	if err != nil {
		return Info{}, err
	}
	if slices.ContainsFunc(m.Circles(), func(c Info) bool { return strings.EqualFold(c.Name, name) }) {
		return Info{}, fmt.Errorf("this machine is already in a circle called %q; choose another name", name)
	}
	e, err := sign(m.key, record{Author: m.self, Time: time.Now().UnixNano(), Founding: &founding{name, open}})
	if err != nil {
		return Info{}, err
	}
	r := newRoster(e)
	return r.info(), m.commit(r, []*entry{e})
}

// signAndCommit signs and commits records under this machine's grant. The caller holds m.mu.
func (m *Membership) signAndCommit(r *roster, records ...record) error {
	if !r.has(m.self) {
		return errNotMember
	}
	var entries []*entry
	for _, made := range records {
		made.Circle, made.Author, made.Time = r.founding.Circle, m.self, time.Now().UnixNano()
		made.Grant = cmp.Or(made.Grant, r.grants[m.self][0].hash)
		e, err := sign(m.key, made)
		if err != nil {
			return err
		}
		entries = append(entries, e)
	}
	next, added := r.with(entries)
	if len(added) < len(entries) {
		return fmt.Errorf("the circle is full at %d records; start a new one with `zing circle new`", MaxRecords)
	}
	return m.commit(next, added)
}

// Invite records an invite, which any member then honours: once and within its
// lifetime, or in an open circle any number of times and for good.
func (m *Membership) Invite(circleID string, lifetime time.Duration) (Secret, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var secret Secret
	rand.Read(secret[:])
	r := m.roster(circleID)
	invite := invitation{Token: secret.token()}
	if r != nil && !r.founding.Founding.Open {
		invite.Expires = time.Now().Add(lifetime).Unix()
	}
	return secret, m.signAndCommit(r, record{Invitation: &invite})
}

// Admit lets in the bearer of an invite and returns the circle's records for it to Adopt.
// A member that asks again, say after a lost answer, gets them without using anything up.
func (m *Membership) Admit(secret Secret, newcomer peer.ID) ([]Signed, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	token := secret.token()
	r, invite := m.findInvite(token)
	if invite == nil {
		return nil, ErrUnknownInvite
	}
	if !r.has(newcomer) {
		if err := r.checkInvite(invite, newcomer); err != nil {
			return nil, err
		}
		if err := m.signAndCommit(r, record{Admission: &admission{newcomer, token}}); err != nil {
			return nil, err
		}
		r = m.roster(r.founding.Circle)
	}
	records := make([]Signed, 0, len(r.entries))
	for _, e := range r.entries {
		records = append(records, e.signed)
	}
	return records, nil
}

func (m *Membership) findInvite(token Hash) (*roster, *invitation) {
	var oldest *entry
	rosters := m.current.Load().rosters
	for _, r := range rosters {
		for _, e := range r.entries {
			if e.Invitation != nil && e.Invitation.Token == token && r.has(m.self) &&
				slices.Contains(r.grants[e.Author], r.entries[e.Grant]) && (oldest == nil || byAge(e, oldest) < 0) {
				oldest = e
			}
		}
	}
	if oldest == nil {
		return nil, nil
	}
	return rosters[oldest.Circle], oldest.Invitation
}

func (r *roster) checkInvite(invite *invitation, newcomer peer.ID) error {
	if r.founding.Founding.Open {
		if r.wasRemoved(newcomer) {
			return ErrRemoved
		}
		return nil
	}
	for _, e := range r.entries {
		if e.Admission != nil && e.Admission.Token == invite.Token {
			return ErrUsedInvite
		}
	}
	if time.Now().Unix() >= invite.Expires {
		return ErrExpiredInvite
	}
	return nil
}

// Adopt enters the circle whose records Admit returned on another machine.
func (m *Membership) Adopt(records []Signed) (Info, error) {
	entries, err := verified(records, nil)
	if err != nil {
		return Info{}, err
	}
	first := slices.IndexFunc(entries, func(e *entry) bool { return e.Founding != nil })
	if first < 0 {
		return Info{}, errors.New("the circle's records lack its founding")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	founding := entries[first]
	r, added := cmp.Or(m.roster(founding.Circle), newRoster(founding)).with(entries)
	if !r.has(m.self) {
		return Info{}, errors.New("the circle's records do not make this machine a member; ask for a new invite")
	}
	return r.info(), m.commit(r, append(added, founding))
}

// MayRemove says whether this machine can remove others from a circle.
func (m *Membership) MayRemove(circleID string) bool {
	r := m.roster(circleID)
	return r.has(m.self) && r.mayRemove(m.self)
}

// Remove takes a member out of a circle. Removing Self leaves it.
func (m *Membership) Remove(circleID string, member peer.ID) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.roster(circleID)
	switch {
	case !r.has(m.self):
		return errNotMember
	case !r.has(member):
		return fmt.Errorf("%s is not in the circle %s", m.Name(member), r.info().Name)
	case member != m.self && !r.mayRemove(m.self):
		return fmt.Errorf("%s is an open circle, where only the founder, %s, removes members", r.info().Name, m.Name(r.founding.Author))
	}
	var records []record
	for _, grant := range r.grants[member] {
		made := record{Removal: &removal{Grant: grant.hash}}
		for _, e := range r.entries {
			if r.mayRemove(m.self) && e.Grant == grant.hash && (e.Admission != nil || e.Removal != nil) {
				made.Removal.Keep = append(made.Removal.Keep, e.hash)
			}
		}
		if member == m.self {
			made.Grant = grant.hash
		}
		records = append(records, made)
	}
	return m.signAndCommit(r, records...)
}

// Publish replaces this machine's peer record in a circle if it has changed, or in any case if
// anew is set. It fills in the name.
func (m *Membership) Publish(circleID string, peerRecord PeerRecord, anew bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.roster(circleID)
	if !r.has(m.self) {
		return errNotMember
	}
	peerRecord.Name = m.ownName(m.current.Load())
	last := r.member(m.self)
	if !anew && last.PeerRecord.equal(peerRecord) {
		return nil
	}
	return m.signAndCommit(r, record{Presence: &presence{last.Serial + 1, peerRecord}})
}
