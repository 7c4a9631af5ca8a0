package mirror

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"zing/agent/view"
	"zing/agent/view/chunks"
	"zing/agent/wire"
)

const (
	// peerWait is how long another donor has for a chunk that is still on its way to it.
	peerWait = 5 * time.Second
	// maxPeers bounds the donors that one job fetches from.
	maxPeers = 64
)

// Set is a donor's open mirrors, which pass chunks on to the same jobs' other donors.
type Set struct {
	mu      sync.Mutex
	mirrors map[string]*Mirror
}

// Open starts to read a view.
func (s *Set) Open(stream io.ReadWriteCloser, config Config) *Mirror {
	m := open(stream, config)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mirrors == nil {
		s.mirrors = map[string]*Mirror{}
	}
	// Another submitter that has seen a job's token must not take its place.
	key := config.Submitter + config.Token
	s.mirrors[key] = m
	context.AfterFunc(m.conn.open, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.mirrors[key] == m {
			delete(s.mirrors, key)
		}
	})
	return m
}

// Serve answers a donor that has a job's token. It gets only chunks that the submitter has named to this one for that job.
func (s *Set) Serve(stream io.ReadWriteCloser) {
	defer stream.Close()
	reader := bufio.NewReader(stream)
	key, err := view.ReadToken(reader, stream)
	s.mu.Lock()
	m := s.mirrors[key]
	s.mu.Unlock()
	if err != nil || m == nil {
		return
	}
	defer context.AfterFunc(m.conn.open, func() { stream.Close() })()
	var writing sync.Mutex
	var answering sync.WaitGroup
	defer answering.Wait()
	for window := make(chan struct{}, view.Window); ; {
		request, err := wire.Read[view.Request](reader, 1<<10)
		if err != nil {
			return
		}
		window <- struct{}{}
		answering.Go(func() {
			defer func() { <-window }()
			m.awaitFetch(chunkID{request.Version, request.Chunk})
			writing.Lock()
			defer writing.Unlock()
			if wire.Write(stream, m.passOn(request)) != nil {
				stream.Close()
			}
		})
	}
}

func (m *Mirror) awaitFetch(id chunkID) {
	m.mu.Lock()
	arriving := m.arriving[id]
	m.mu.Unlock()
	if arriving != nil {
		select {
		case <-arriving:
		case <-time.After(peerWait):
		}
	}
}

func (m *Mirror) passOn(request view.Request) view.Reply {
	buffer := buffers.Get().(*[view.ChunkSize + chunks.Trailer]byte)
	defer buffers.Put(buffer)
	sum, known := m.knownSum(chunkID{request.Version, request.Chunk})
	if size := request.Size; known && sum == request.Sum && size > 0 && size <= view.ChunkSize {
		if m.config.Cache.Get(chunks.KeyOf(m.config.Submitter, sum), size, buffer[:]) {
			return view.Reply{ID: request.ID, Data: view.Compress(nil, buffer[:size])}
		}
	}
	return view.Reply{ID: request.ID, Refused: true}
}

// peer returns a connection to another of the job's donors, or nil. One that has failed is not tried again.
func (m *Mirror) peer(donor string) *conn {
	m.mu.Lock()
	dial := m.peers[donor]
	if dial == nil && len(m.peers) < maxPeers && m.config.Dial != nil {
		dial = sync.OnceValue(func() *conn {
			ctx, cancel := context.WithTimeout(m.conn.open, peerWait)
			defer cancel()
			stream, err := m.config.Dial(ctx, donor)
			if err != nil {
				return nil
			}
			c := newConn(stream, m.config.Submitter+m.config.Token)
			context.AfterFunc(m.conn.open, func() { c.fail(context.Canceled) })
			go c.receive()
			return c
		})
		m.peers[donor] = dial
	}
	m.mu.Unlock()
	if dial == nil {
		return nil
	}
	return dial()
}

// fetchFrom returns nil unless another donor gives the chunk with that sum.
func (m *Mirror) fetchFrom(donor string, file File, index int, sum view.Sum) []byte {
	c := m.peer(donor)
	if c == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(m.conn.open, 2*peerWait)
	defer cancel()
	reply, err := c.ask(ctx, view.Request{Version: file.Entry.Version, Chunk: index, Sum: sum, Size: file.chunkSize(index)})
	data, got := unpack(reply.Data, file.chunkSize(index))
	if err != nil || !reply.Refused && got != sum {
		c.fail(errors.Join(err, errGarbled))
	}
	if got != sum {
		return nil
	}
	return data
}
