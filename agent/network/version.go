package network

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// ErrVersion matches every VersionError.
var ErrVersion = errors.New("another version of Zing")

// VersionError says that a member speaks a protocol only in other versions than this machine does.
type VersionError struct {
	Name  string
	Older bool
}

// Why is the message with "it" for the member's name.
func (e *VersionError) Why() string { return "it" + e.predicate() }

func (e *VersionError) Error() string { return e.Name + e.predicate() }

func (e *VersionError) Unwrap() error { return ErrVersion }

func (e *VersionError) predicate() string {
	if e.Older {
		return " runs an older Zing and needs an upgrade"
	}
	return " runs a newer Zing; upgrade this machine"
}

// CheckVersion returns a *VersionError if the protocols that a member last announced show it to run another version.
func (n *Node) CheckVersion(id peer.ID) error {
	return n.host.compareVersions(id, slices.Concat(n.protocols, n.host.Mux().Protocols())...)
}

func (s *stack) compareVersions(id peer.ID, ours ...protocol.ID) error {
	theirs, _ := s.Peerstore().GetProtocols(id)
	for _, name := range ours {
		if !strings.HasPrefix(string(name), "/zing/") || slices.Contains(theirs, name) {
			continue
		}
		family, version := splitProtocol(name)
		for _, other := range theirs {
			if otherFamily, otherVersion := splitProtocol(other); otherFamily == family {
				return &VersionError{Name: s.membership.Name(id), Older: otherVersion < version}
			}
		}
	}
	return nil
}

func splitProtocol(name protocol.ID) (family string, version int) {
	family, last := path.Split(string(name))
	version, _ = strconv.Atoi(last)
	return family, version
}
