package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/blobs"
	"zing/agent/network"
	"zing/agent/wire"
	"zing/descriptors"
	"zing/descriptors/repository"
)

// On a stream of this protocol a member sends a request and gets a list. If the request names a
// publication that is in the list, the member may fetch it over Bitswap until it hangs up.
const protocol = "/zing/descriptors/1"

const (
	maxRequest = 1 << 10
	maxList    = 1 << 20
)

type request struct{ CID string }

// listing is what a member says of a publication. It only saves fetches, and proves nothing.
type listing struct {
	CID, Signer, Name string
	Version           descriptors.Release
}

func (l listing) isCoveredBy(held repository.Origin) bool {
	return held.CID == l.CID || held.Signer == l.Signer && held.Name == l.Name && held.Version.Compare(l.Version) > 0
}

// Start offers the publications in use here to the members of private circles, until the Node closes.
func (e *Exchange) Start(ctx context.Context) {
	e.Node.Handle(protocol, func(stream network.Stream) {
		defer stream.Close()
		if err := e.answer(ctx, stream); err != nil {
			e.Log.Debug("could not serve a descriptor", "error", err)
		}
	})
	e.Advertise()
}

func (e *Exchange) answer(ctx context.Context, stream network.Stream) error {
	member := stream.Conn().RemotePeer()
	_ = stream.SetDeadline(time.Now().Add(timeout))
	asked, err := wire.Read[request](stream, maxRequest)
	if err != nil || !e.inPrivateCircle(member) {
		return err
	}
	// What was published in one circle is not shown to another.
	used := slices.DeleteFunc(e.inUse(), func(o repository.Origin) bool {
		signer, err := peer.Decode(o.Signer)
		return err != nil || !e.inPrivateCircle(signer, member) || asked.CID != "" && asked.CID != o.CID
	})
	var list []listing
	for _, o := range used {
		list = append(list, listing{CID: o.CID, Signer: o.Signer, Name: o.Name, Version: o.Version})
	}
	if asked.CID == "" || len(used) == 0 {
		return wire.Write(stream, list)
	}
	signed, err := e.Store.Signed(used[0])
	if err != nil {
		return err
	}
	return e.share(ctx, signed, func(bundle *blobs.Bundle) error {
		bundle.Allow(member)
		if err := wire.Write(stream, list); err != nil {
			return err
		}
		_, _ = stream.Read(make([]byte, 1)) // This returns when the member hangs up.
		return nil
	})
}

// ask keeps the stream open until ctx ends.
func (e *Exchange) ask(ctx context.Context, member peer.ID, cid string) ([]listing, error) {
	stream, err := e.Node.Open(ctx, member, protocol)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = stream.Reset() })
	if err := wire.Write(stream, request{CID: cid}); err != nil {
		return nil, err
	}
	return wire.Read[[]listing](stream, maxList)
}

func (e *Exchange) list(ctx context.Context, member peer.ID) ([]listing, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout/4)
	defer cancel()
	return e.ask(ctx, member, "")
}

func (e *Exchange) fetch(ctx context.Context, member peer.ID, cid string) error {
	signed, err := e.download(ctx, member, cid)
	if err != nil {
		return fmt.Errorf("the descriptor %.80s could not be fetched from %s: %w", cid, e.Membership.Name(member), err)
	}
	return e.accept(cid, signed)
}

func (e *Exchange) accept(cid string, signed []byte) error {
	if err := e.receive(cid, signed); err != nil {
		return fmt.Errorf("the descriptor %s was refused: %w", cid, err)
	}
	return nil
}

func (e *Exchange) download(ctx context.Context, member peer.ID, cid string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if list, err := e.ask(ctx, member, cid); err != nil {
		return nil, err
	} else if len(list) == 0 {
		return nil, errors.New("it is no longer on offer")
	}
	fetched, err := e.Blobs.Fetch(ctx, blobs.Want{Root: cid, From: member, MaxSize: maxSize})
	if err != nil {
		return nil, err
	}
	defer fetched.Release()
	file, err := os.Open(filepath.Join(fetched.Dir(), fileName))
	if err != nil {
		return nil, errors.New("it is not a descriptor")
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSize))
}
