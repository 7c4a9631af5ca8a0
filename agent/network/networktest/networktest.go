// Package networktest starts real nodes on loopback, for tests.
package networktest

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
	"zing/agent/network"
	"zing/agent/store"
)

// Machine is a node and its Membership.
type Machine struct {
	*network.Node
	Membership *circle.Membership
	ID         peer.ID
	// Stop closes the node and its state file. It runs at the end of the test at the latest.
	Stop func()
	path string
}

// Start starts a machine in no circle.
func Start(t testing.TB) *Machine {
	t.Helper()
	m := &Machine{path: filepath.Join(t.TempDir(), "state")}
	m.Resume(t)
	return m
}

// Resume starts a stopped machine again.
func (m *Machine) Resume(t testing.TB) {
	t.Helper()
	db, err := store.Open(m.path)
	Must(t, err)
	m.Membership, err = circle.Open(db)
	Must(t, err)
	node, err := network.Start(t.Context(), network.Config{Membership: m.Membership, Listen: []string{"/ip4/127.0.0.1/tcp/0"}})
	Must(t, err)
	m.Node, m.ID = node, m.Membership.Self()
	m.Stop = sync.OnceFunc(func() {
		Must(t, node.Close())
		Must(t, db.Close())
	})
	t.Cleanup(m.Stop)
}

// Admit has the newcomer join m's only circle.
func (m *Machine) Admit(t testing.TB, newcomer *Machine) {
	t.Helper()
	code, err := m.Invites.Create(t.Context(), network.InviteOptions{})
	Must(t, err)
	Must(t, newcomer.Join(t.Context(), code))
}

// Circle starts so many machines in one circle, the founder first, and returns the circle's id
// once they all know each other.
func Circle(t testing.TB, size int) ([]*Machine, string) {
	t.Helper()
	machines := []*Machine{Start(t)}
	for range size - 1 {
		machines = append(machines, Start(t))
		machines[0].Admit(t, machines[len(machines)-1])
	}
	id := machines[0].Membership.Circles()[0].ID
	for _, m := range machines {
		Eventually(t, "members who know each other", func() bool { return m.Membership.Digest(id) == machines[0].Membership.Digest(id) })
	}
	return machines, id
}

// Eventually waits for something to hold, long enough for a loaded machine.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(90 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("no %s", what)
		}
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Join presents an invite.
func (m *Machine) Join(ctx context.Context, code string) error {
	_, err := m.Invites.Join(ctx, code)
	return err
}
