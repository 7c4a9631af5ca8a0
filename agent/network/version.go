package network

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// VersionError says that a member speaks a protocol only in other versions than this machine does.
type VersionError struct {
	Name  string
	Older bool
}

func (e *VersionError) Error() string { return e.Name + ": " + e.Why() }

// Why is the message without the member's name.
func (e *VersionError) Why() string {
	if e.Older {
		return "it runs an older Zing and needs an upgrade; install this version there"
	}
	return "it runs a newer Zing; upgrade this machine"
}

// compareVersions returns a *VersionError if a peer has announced any of our protocols in other versions only.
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
