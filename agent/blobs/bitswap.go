package blobs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ipfs/boxo/bitswap/message"
	pb "github.com/ipfs/boxo/bitswap/message/pb"
	bitswap "github.com/ipfs/boxo/bitswap/network"
	"github.com/ipfs/boxo/bitswap/network/bsnet"
	"github.com/ipfs/boxo/bitswap/server"
	"github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"zing/agent/network"
)

// blockSource is a bundle, or a copy of one, as far as it can be served.
type blockSource interface {
	serves(to peer.ID, id cid.Cid) bool
	// sizeOf is negative for a block that is not held.
	sizeOf(id cid.Cid) int
	read(id cid.Cid) ([]byte, error)
}

// exchange speaks Bitswap. It answers through boxo's server, but asks by itself, since
// boxo's client would broadcast its wants to every connected peer of every circle.
type exchange struct {
	net bitswap.BitSwapNetwork

	// running guards server, which exists only while something is held: idle, it polls.
	running sync.Mutex
	server  *server.Server

	mu       sync.Mutex
	sources  map[blockSource]struct{}
	requests map[*request]struct{}
	heard    map[peer.ID]time.Time
}

// request waits for blocks from one peer.
type request struct {
	from    peer.ID
	pending map[cid.Cid]bool
	// arrived has room for every block. A nil one means that the peer withholds it.
	arrived chan blocks.Block
}

func newExchange(node *network.Node) *exchange {
	s := &exchange{sources: map[blockSource]struct{}{}, requests: map[*request]struct{}{}, heard: map[peer.ID]time.Time{}}
	s.net = bsnet.NewFromIpfsHost(node.Host(), bsnet.Prefix("/zing"), bsnet.SupportedProtocols([]protocol.ID{bsnet.ProtocolBitswap}))
	s.net.Start(s)
	return s
}

func (s *exchange) close() {
	s.net.Stop()
	for _, h := range s.held() {
		s.drop(h)
	}
}

func (s *exchange) hold(h blockSource) {
	s.running.Lock()
	defer s.running.Unlock()
	s.mu.Lock()
	s.sources[h] = struct{}{}
	s.mu.Unlock()
	if s.server == nil {
		s.server = server.New(context.Background(), s.net, heldBlocks{exchange: s}, server.WithPeerBlockRequestFilter(s.serves),
			server.TaskWorkerCount(maxWindow), server.EngineTaskWorkerCount(2), server.EngineBlockstoreWorkerCount(2*maxWindow),
			server.MaxOutstandingBytesPerPeer(maxWindow/2*blockSize), server.WithTargetMessageSize(blockSize/2))
	}
}

func (s *exchange) drop(h blockSource) {
	s.running.Lock()
	defer s.running.Unlock()
	s.mu.Lock()
	delete(s.sources, h)
	idle := len(s.sources) == 0
	s.mu.Unlock()
	if idle && s.server != nil {
		// A send to a peer that has stalled holds Close up until its deadline.
		go s.server.Close()
		s.server = nil
	}
}

func (s *exchange) held() []blockSource {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.sources))
}

func (s *exchange) serves(to peer.ID, id cid.Cid) bool {
	for _, h := range s.held() {
		if h.serves(to, id) {
			return true
		}
	}
	return false
}

// get asks one peer for blocks, and gives up when nothing at all has come from it for so long.
func (s *exchange) get(ctx context.Context, from peer.ID, ids []cid.Cid, timeout time.Duration, take func(blocks.Block) error) error {
	r := &request{from, map[cid.Cid]bool{}, make(chan blocks.Block, len(ids))}
	wants := message.New(false)
	// The server starts with the highest priority, and the oldest request should come first.
	priority := int32(1<<30 - time.Now().UnixMilli()%(1<<30))
	for _, id := range ids {
		r.pending[id] = true
		wants.AddEntry(id, priority, pb.Message_Wantlist_Block, true)
	}
	left := len(r.pending)
	if left == 0 {
		return nil
	}
	s.mu.Lock()
	s.requests[r] = struct{}{}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.requests, r)
	}()
	if err := s.net.SendMessage(ctx, from, wants); err != nil {
		return err
	}
	silence := time.NewTimer(timeout)
	defer silence.Stop()
	for left > 0 {
		select {
		case block := <-r.arrived:
			if block == nil {
				return errWithheld
			}
			if err := take(block); err != nil {
				return err
			}
			left--
		case <-silence.C:
			s.mu.Lock()
			quiet := time.Since(s.heard[from])
			s.mu.Unlock()
			if quiet >= timeout {
				return fmt.Errorf("no data came for %s", timeout)
			}
			silence.Reset(timeout - quiet)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

var errWithheld = errors.New("the sender no longer offers the shared inputs")

// ReceiveMessage takes blocks, whose ids Bitswap has worked out from their content, and wants.
func (s *exchange) ReceiveMessage(ctx context.Context, from peer.ID, incoming message.BitSwapMessage) {
	s.mu.Lock()
	for _, block := range incoming.Blocks() {
		s.deliver(from, block.Cid(), block)
	}
	for _, id := range incoming.DontHaves() {
		s.deliver(from, id, nil)
	}
	s.mu.Unlock()
	if running := s.currentServer(); running != nil && len(incoming.Wantlist()) > 0 {
		running.ReceiveMessage(ctx, from, incoming)
	}
}

func (s *exchange) deliver(from peer.ID, id cid.Cid, block blocks.Block) {
	for r := range s.requests {
		if r.from == from && r.pending[id] {
			delete(r.pending, id)
			s.heard[from] = time.Now()
			r.arrived <- block
		}
	}
}

func (s *exchange) currentServer() *server.Server {
	s.running.Lock()
	defer s.running.Unlock()
	return s.server
}

func (*exchange) ReceiveError(error)    {}
func (*exchange) PeerConnected(peer.ID) {}

func (s *exchange) PeerDisconnected(id peer.ID) {
	if running := s.currentServer(); running != nil {
		running.PeerDisconnected(id)
	}
}

// heldBlocks is the blockstore over the files on disk. The server only reads from it.
type heldBlocks struct {
	blockstore.Blockstore
	exchange *exchange
}

func (b heldBlocks) GetSize(_ context.Context, id cid.Cid) (int, error) {
	for _, h := range b.exchange.held() {
		if size := h.sizeOf(id); size >= 0 {
			return size, nil
		}
	}
	return 0, ipld.ErrNotFound{Cid: id}
}

func (b heldBlocks) Has(ctx context.Context, id cid.Cid) (bool, error) {
	_, err := b.GetSize(ctx, id)
	return err == nil, nil
}

func (b heldBlocks) Get(_ context.Context, id cid.Cid) (blocks.Block, error) {
	for _, h := range b.exchange.held() {
		if h.sizeOf(id) < 0 {
			continue
		}
		if data, err := h.read(id); err == nil {
			return blocks.NewBlockWithCid(data, id)
		}
	}
	return nil, ipld.ErrNotFound{Cid: id}
}
