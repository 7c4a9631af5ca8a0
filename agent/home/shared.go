package home

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// machineName is the host's name, which unlike /etc/machine-id differs between clones and outlasts the restart of a diskless machine.
func machineName() string {
	name, _ := os.Hostname() // Then the id stands in.
	if name, _, _ = strings.Cut(strings.ToLower(name), "."); name == "" || name == "localhost" {
		id, _ := os.ReadFile("/etc/machine-id")
		name = "localhost" + strings.TrimSpace(string(id))
	}
	return url.PathEscape(name)
}

// forMachine gives a machine its own part of a home that several share. State that is there from before
// stays where it is, for the first machine that asks.
func (h Home) forMachine(name string) (Home, error) {
	if _, err := os.Lstat(h.State()); err == nil {
		// A link is made whole or not at all, even over NFS.
		claim := filepath.Join(h.Data, "machine")
		if err := os.Symlink(name, claim); err != nil && !errors.Is(err, fs.ErrExist) {
			return h, nil //nolint:nilerr // Where there are no links, the state's own lock keeps a second machine out.
		}
		if first, err := os.Readlink(claim); err != nil || first == name {
			return h, err
		}
	}
	return Home{Data: filepath.Join(h.Data, "machines", name), Cache: filepath.Join(h.Cache, "machines", name), shared: &h}, nil
}

// onNetwork reports whether a folder is, or would be made, on another machine's disk.
func onNetwork(dir string) bool {
	for {
		remote, err := isRemote(dir)
		if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return remote
		}
		dir = filepath.Dir(dir)
	}
}
