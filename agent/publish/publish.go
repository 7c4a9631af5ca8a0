// Package publish shares signed descriptors within private circles, with no host.
//
// A publication is one small file, named by its CID. Every machine that uses it says so in the
// DHT, and serves it over Bitswap. What arrives is only ever an offer, until the owner accepts it.
package publish

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/blobs"
	"zing/agent/circle"
	"zing/agent/network"
	"zing/descriptors/repository"
	"zing/gridlet"
)

const (
	// catalogueKey is advertised by every machine that has a publication, and with "/CID" for each one.
	catalogueKey = "descriptors"
	fileName     = "publication"
	// timeout bounds one exchange with one machine, and one search of the circles.
	timeout = 20 * time.Second
)

// Exchange is this machine's part in sharing descriptors. It is safe for concurrent use.
type Exchange struct {
	Store      *repository.Store
	Membership *circle.Membership
	Node       *network.Node
	Blobs      *blobs.Store
	// Scratch holds a publication while it is being served.
	Scratch string
	Log     *slog.Logger

	// busy holds the members whose jobs' needs are being fetched.
	busy sync.Map
}

// Publish signs one of the user's descriptors, and offers it to the circles.
func (e *Exchange) Publish(ctx context.Context, name string) (repository.Origin, error) {
	files, err := e.Store.FilesToPublish(name)
	if err != nil {
		return repository.Origin{}, err
	}
	if !e.inPrivateCircle(e.Membership.Self()) {
		return repository.Origin{}, errors.New("this machine is in no private circle to publish to; start one with `zing invite`")
	}
	signed, err := sign(e.Membership.Key(), files)
	if err != nil {
		return repository.Origin{}, err
	}
	var cid string
	err = e.share(ctx, signed, func(bundle *blobs.Bundle) error {
		cid = bundle.Root()
		return e.Store.Receive(repository.Publication{Signer: e.Membership.Self().String(), CID: cid, Files: files, Signed: signed})
	})
	e.Advertise()
	published, _ := e.lookUp(cid)
	return published, err
}

// share has a publication on Bitswap while use runs.
func (e *Exchange) share(ctx context.Context, signed []byte, use func(*blobs.Bundle) error) error {
	dir, err := os.MkdirTemp(e.Scratch, fileName)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, fileName)
	if err := os.WriteFile(path, signed, 0o600); err != nil {
		return err
	}
	bundle, err := e.Blobs.Share(ctx, []gridlet.Shared{{Name: fileName, Path: path}})
	if err != nil {
		return err
	}
	defer bundle.Release()
	return use(bundle)
}

// Advertise brings the DHT in step with the publications in use here.
func (e *Exchange) Advertise() {
	var keys []string
	for _, o := range e.inUse() {
		keys = append(keys, catalogueKey+"/"+o.CID)
	}
	if len(keys) > 0 {
		keys = append(keys, catalogueKey)
	}
	e.Node.Providers.AdvertiseSet(catalogueKey, keys)
}

func (e *Exchange) inUse() []repository.Origin {
	used, err := e.Store.InUse()
	if err != nil {
		e.Log.Warn("could not read the published descriptors", "error", err)
	}
	return used
}

func (e *Exchange) lookUp(cid string) (repository.Origin, bool) {
	all, _ := e.Store.Publications() // Whatever is done next meets the same error, and reports it.
	for _, o := range all {
		if o.CID == cid {
			return o, true
		}
	}
	return repository.Origin{}, false
}

// CIDOf names a publication of the descriptor with that hash, if there is one.
func (e *Exchange) CIDOf(hash string) string {
	for _, o := range e.inUse() {
		if o.Hash == hash {
			return o.CID
		}
	}
	return ""
}

// inPrivateCircle says whether machines share a private circle with this one. Strangers in an open circle offer nothing.
func (e *Exchange) inPrivateCircle(ids ...peer.ID) bool {
	return slices.ContainsFunc(e.Membership.Common(ids...), func(c circle.Info) bool { return !c.Open })
}

// Needed handles a member's job that names a publication. It returns what the member should
// be told if its descriptor is then still missing here.
func (e *Exchange) Needed(ctx context.Context, by peer.ID, cid string) string {
	if !e.inPrivateCircle(by) {
		return "it takes descriptors only from members of a private circle"
	}
	if _, known := e.lookUp(cid); !known {
		if _, busy := e.busy.LoadOrStore(by, true); busy {
			return "it is still fetching a descriptor from this machine"
		}
		defer e.busy.Delete(by)
		signed, err := e.download(ctx, by, cid)
		if errors.Is(err, blobs.ErrTooLarge) {
			return fmt.Sprintf("the descriptor is over the limit of %d bytes; make it smaller", maxSize)
		} else if err != nil {
			// The cause may hold the name that the owner has given the member.
			e.Log.Info("a job's descriptor could not be fetched", "from", e.Membership.Name(by), "error", err)
			return "it could not fetch the descriptor from this machine; its agent's log says why"
		}
		if err := e.accept(cid, signed); err != nil {
			return err.Error()
		}
	}
	entry, err := e.Store.Want(cid, by.String())
	switch {
	case err != nil || entry.State == repository.Refused:
		// The cause may name the owner's files.
		return "it can't use the published descriptor; `zing descriptors search` there says why"
	case entry.State == repository.Installed:
		e.Advertise()
	case entry.State == repository.Offered:
		e.Log.Info("a job needs a descriptor; see `zing descriptors offers`", "descriptor", entry.Name, "for", entry.WantedBy)
		return fmt.Sprintf("its owner has been offered the descriptor; run `zing descriptors accept %s` there", entry.Name)
	}
	return "its owner has declined the descriptor"
}

// Find fetches a publication from any member that has it.
func (e *Exchange) Find(ctx context.Context, cid string) error {
	if _, known := e.lookUp(cid); known {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := fmt.Errorf("no member that is online has the descriptor %.80s", cid)
	for id := range e.providers(ctx, catalogueKey+"/"+cid) {
		if err = e.fetch(ctx, id, cid); err == nil {
			break
		}
	}
	return err
}

// Refresh fetches what the members that are online have published, and says what it refused.
func (e *Exchange) Refresh(ctx context.Context) (refused []error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for id := range e.providers(ctx, catalogueKey) {
		// A provider record may outlast its machine.
		listed, _ := e.list(ctx, id)
		held, err := e.Store.Publications()
		if err != nil {
			return []error{err}
		}
		for _, theirs := range listed {
			if !slices.ContainsFunc(held, theirs.isCoveredBy) {
				if err := e.fetch(ctx, id, theirs.CID); err != nil && ctx.Err() == nil {
					refused = append(refused, err)
				}
			}
		}
	}
	return refused
}

// providers yields the members that are online and advertise a key.
func (e *Exchange) providers(ctx context.Context, key string) iter.Seq[peer.ID] {
	return func(yield func(peer.ID) bool) {
		e.Node.Survey(ctx)
		for _, c := range e.Membership.Circles() {
			if c.Open {
				continue
			}
			for id := range e.Node.Providers.Find(ctx, c.ID, key) {
				if slices.Contains(e.Node.Connected(c.ID), id) && !yield(id) {
					return
				}
			}
		}
	}
}

// receive checks a publication, and keeps it on offer.
func (e *Exchange) receive(cid string, signed []byte) error {
	signer, files, err := verify(signed)
	if err != nil {
		return err
	}
	if !e.inPrivateCircle(signer) {
		return errors.New("its signer is not a member of a private circle of this machine")
	}
	return e.Store.Receive(repository.Publication{Signer: signer.String(), CID: cid, Files: files, Signed: signed})
}
