package network

import (
	"context"
	"errors"
	"fmt"
	"time"

	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
)

// Handle serves a protocol, such as "/zing/lease/1", to members only. The last element of
// its name is its version. The handler closes the stream, which is reset if the member is removed.
func (n *Node) Handle(name string, handler func(Stream)) {
	n.host.SetStreamHandler(protocol.ID(name), func(s Stream) {
		if !n.membership.Knows(s.Conn().RemotePeer()) {
			_ = s.Reset()
			return
		}
		n.mu.Lock()
		n.link(s.Conn().RemotePeer()).used = time.Now()
		n.mu.Unlock()
		handler(s)
	})
}

// Open starts a stream to a member, and dials it if need be. ctx bounds only the opening.
func (n *Node) Open(ctx context.Context, id peer.ID, name string) (Stream, error) {
	if err := n.Connect(ctx, id); err != nil {
		return nil, err
	}
	n.awaitPunch(ctx, id)
	return n.newStream(ctx, id, name)
}

// newStream needs a connection, but not a member.
func (n *Node) newStream(ctx context.Context, id peer.ID, name string) (Stream, error) {
	s, err := n.host.NewStream(p2p.WithNoDial(ctx, "dialled already"), id, protocol.ID(name))
	if errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) {
		if other := n.compareVersions(id, protocol.ID(name)); other != nil {
			return nil, other
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open %s on %s: %w", name, n.membership.Name(id), err)
	}
	return s, nil
}

// converse runs one bounded conversation on a stream, then closes it.
func converse(ctx context.Context, s Stream, limit time.Duration, talk func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	if err := talk(); err != nil {
		_ = s.Reset()
		return err
	}
	_ = s.Close()
	return nil
}
