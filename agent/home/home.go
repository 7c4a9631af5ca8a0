// Package home says where an agent keeps its files.
package home

import (
	"fmt"
	"os"
	"path/filepath"
)

// Home is one agent's folders. Only their owner can enter them.
type Home struct {
	// Data holds what must last: identity, circles, ledger, settings and descriptors.
	Data string
	// Cache holds what is large and can be made again.
	Cache string
	// spare is set if the state lives in Cache, for one command only.
	spare bool
	// shared is set if this is one machine's part of a home.
	shared *Home
}

// Find returns $ZING_HOME, or the platform's per-user folders. On a network's disk, it returns this machine's part of them.
func Find() (Home, error) {
	home, err := usual()
	if dir := os.Getenv("ZING_HOME"); dir != "" {
		dir, err = filepath.Abs(dir)
		home = At(dir)
	}
	if err == nil && onNetwork(home.Data) {
		home, err = home.forMachine(machineName())
	}
	if err != nil {
		return Home{}, fmt.Errorf("no folder for Zing's state (%w); set ZING_HOME to one", err)
	}
	return home, nil
}

// whole is the home with the parts of all machines that share it.
func (h Home) whole() Home {
	if h.shared != nil {
		return *h.shared
	}
	return h
}

// At keeps everything under one folder.
func At(dir string) Home { return Home{Data: dir, Cache: filepath.Join(dir, "cache")} }

// Spare returns a home with the same settings and descriptors, but with new state in a folder to be removed.
func (h Home) Spare() (Home, error) {
	dir, err := os.MkdirTemp(h.Cache, "spare")
	return Home{Data: h.Data, Cache: dir, spare: true, shared: h.shared}, err
}

func (h Home) stateDir() string {
	if h.spare {
		return h.Cache
	}
	return h.Data
}

// Create makes the folders that are missing.
func (h Home) Create() error {
	for _, dir := range []string{h.Data, h.Cache, filepath.Dir(h.Socket())} {
		if err := makePrivate(dir); err != nil {
			return fmt.Errorf("%w; set ZING_HOME to a folder that you can write", err)
		}
	}
	return nil
}

// Socket is where the agent answers its owner. Its folder keeps others out even if Data is open to them.
func (h Home) Socket() string { return filepath.Join(h.stateDir(), "run", "agent.sock") }

// CallSocket is where it answers calls.
func (h Home) CallSocket() string { return filepath.Join(h.stateDir(), "run", "calls.sock") }

// CallerShims holds the shims that builds and scripts get.
func (h Home) CallerShims() string { return filepath.Join(h.Data, "callers") }

// State is the bbolt file.
func (h Home) State() string { return filepath.Join(h.stateDir(), "state.db") }

// Settings is the file that the owner edits.
func (h Home) Settings() string { return filepath.Join(h.Data, "settings.yaml") }

// Descriptors holds the owner's own descriptors.
func (h Home) Descriptors() string { return filepath.Join(h.whole().Data, "descriptors") }

// Repositories holds the descriptors that are on offer, and the pins of those installed.
func (h Home) Repositories() string { return filepath.Join(h.whole().Data, "repositories") }

// Jobs holds the finished pieces and the logs of the owner's jobs.
func (h Home) Jobs() string { return filepath.Join(h.Cache, "jobs") }

// Journals holds each unfinished job's record of the files that it has placed, which an emptied cache must not take.
func (h Home) Journals() string { return filepath.Join(h.stateDir(), "journals") }

// Ledgers holds what batches have made, so that later ones skip it.
func (h Home) Ledgers() string { return filepath.Join(h.Data, "batches") }

// Blobs holds shared inputs, by content.
func (h Home) Blobs() string { return filepath.Join(h.Cache, "blobs") }

// Chunks holds what guests have read through their views, by content.
func (h Home) Chunks() string { return filepath.Join(h.Cache, "chunks") }

// Views holds what the owner's commands were seen to use.
func (h Home) Views() string { return filepath.Join(h.Cache, "views") }

// Scratch holds the folders of running gridlets.
func (h Home) Scratch() string { return filepath.Join(h.Cache, "scratch") }

// Private lists the folders that no sandbox may show.
func (h Home) Private() []string { return []string{h.whole().Data, h.whole().Cache} }
