package mirror

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"zing/agent/view"
	"zing/agent/view/chunks"
)

// maxReadAhead is how many chunks are fetched ahead of a program that reads in order.
const maxReadAhead = 32

// SmallInput is the size up to which an attempt's own input is fetched whole ahead of it, and not kept for long. It is above that of photos.
const SmallInput = 16 << 20

// File is one version of a regular file, as one attempt may read it.
type File struct {
	Grant uint64
	Path  string
	Entry view.Entry
	// packed is its compressed content, if that came in a Brief.
	packed []byte
	// own means that the attempt's words name it, and passing that it is fetched ahead and need not be stored.
	own, passing bool
}

type chunkID struct {
	version uint64
	index   int
}

func (f File) request(op view.Op, index int) view.Request {
	return view.Request{Op: op, Grant: f.Grant, Path: f.Path, Version: f.Entry.Version, Chunk: index}
}

func (f File) chunkSize(index int) int {
	return int(min(view.ChunkSize, f.Entry.Size-int64(index)*view.ChunkSize))
}

// goesByVersion tells a user's file that is too small to be worth a round trip for its sums, and hashing at both ends.
// Its chunks are cached under its version, so they serve until the submitter's agent restarts, and only on this donor.
func (f File) goesByVersion() bool {
	return !f.Entry.Stable && (f.Entry.Chunks() <= view.SumWindow || f.own && f.Entry.Size <= SmallInput)
}

var buffers = sync.Pool{New: func() any { return new([view.ChunkSize + chunks.Trailer]byte) }}

// ReadAt fills p as far as the file goes. Given the bytes just read in order, it fetches as many ahead.
func (m *Mirror) ReadAt(ctx context.Context, file File, p []byte, offset, inOrder int64) (done int, err error) {
	buffer := buffers.Get().(*[view.ChunkSize + chunks.Trailer]byte)
	defer buffers.Put(buffer)
	for done < len(p) && offset < file.Entry.Size {
		index, within := int(offset/view.ChunkSize), int(offset%view.ChunkSize)
		if ahead := int(min(inOrder/view.ChunkSize, maxReadAhead)); ahead > 1 && within == 0 && !m.cameAhead(chunkID{file.Entry.Version, index}) {
			m.background(ctx, func() { m.readAhead(ctx, file, index+1, ahead) })
		}
		data, err := m.chunk(ctx, file, index, buffer[:])
		if err != nil {
			return done, err
		}
		if file.Entry.Stable {
			m.usage.add(file.Path, false, index)
		}
		size := copy(p[done:], data[within:])
		done, offset = done+size, offset+int64(size)
	}
	return done, nil
}

// cameAhead reports whether a chunk is here because the last run read it. Whatever that run read next is here too, so a guess would be wasted.
func (m *Mirror) cameAhead(id chunkID) bool {
	m.mu.Lock()
	sum, foretold := m.foretold[id]
	m.mu.Unlock()
	return foretold && m.config.Cache.Has(chunks.KeyOf(m.config.Submitter, sum))
}

func (m *Mirror) chunk(ctx context.Context, file File, index int, buffer []byte) ([]byte, error) {
	if len(file.packed) > 0 {
		if data, err := view.Decompress(file.packed); err == nil && int64(len(data)) == file.Entry.Size {
			return data, nil
		}
	}
	id := chunkID{file.Entry.Version, index}
	if data := m.recent.get(id, true); data != nil {
		return data, nil
	}
	sum, known, err := m.sum(ctx, file, index)
	if err != nil {
		return nil, err
	}
	if size := file.chunkSize(index); known && m.config.Cache.Get(chunks.KeyOf(m.config.Submitter, sum), size, buffer) {
		return buffer[:size], nil
	}
	data, err := m.shared(ctx, file, view.OpRead, index)
	m.recent.get(id, true) // If it was on its way there, it now counts as read.
	if index == 0 {
		m.expectLibraries(file, data)
	}
	return data, err
}

func versionSum(id chunkID) view.Sum { return sha256.Sum256(fmt.Append(nil, "version", id)) }

func (m *Mirror) knownSum(id chunkID) (view.Sum, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sum, known := m.sums[id]
	return sum, known
}

func (m *Mirror) sum(ctx context.Context, file File, index int) (sum view.Sum, known bool, err error) {
	if file.goesByVersion() {
		return versionSum(chunkID{file.Entry.Version, index}), true, nil
	}
	if sum, known = m.knownSum(chunkID{file.Entry.Version, index}); known || file.Entry.Size <= view.SmallFile {
		return sum, known, nil
	}
	_, err = m.shared(ctx, file, view.OpSums, index-index%view.SumWindow)
	sum, known = m.knownSum(chunkID{file.Entry.Version, index})
	return sum, known, err
}

// shared makes one request for all who want the same at once. It goes on if one of them gives up.
func (m *Mirror) shared(ctx context.Context, file File, op view.Op, index int) ([]byte, error) {
	grant := file.Grant
	if file.Entry.Stable {
		grant = 0 // It is the same for every attempt.
	}
	result := m.fetching.DoChan(fmt.Sprint(grant, op, file.Entry.Version, index), func() (any, error) { return m.fetch(file, op, index) })
	select {
	case r := <-result:
		data, _ := r.Val.([]byte)
		return data, r.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (m *Mirror) fetch(file File, op view.Op, index int) ([]byte, error) {
	m.window <- struct{}{}
	defer func() { <-m.window }()
	request, id := file.request(op, index), chunkID{file.Entry.Version, index}
	if op == view.OpSums {
		reply, err := m.askForContent(request)
		m.addSums(file, index, reply.Sums[:min(len(reply.Sums), view.SumWindow)]...)
		return nil, err
	}
	if file.goesByVersion() {
		return m.fetchUnhashed(file, id)
	}
	want, known := m.knownSum(id)
	if known {
		if data := m.arrived(want, file.chunkSize(index)); data != nil {
			return data, nil
		}
	}
	defer m.expect(id)()
	if m.config.Dial != nil && file.Entry.Size > view.SmallFile {
		request.Sum = want
	}
	reply, err := m.askForContent(request)
	if err == nil && reply.Donor != "" && known {
		if data := m.fetchFrom(reply.Donor, file, index, want); data != nil {
			m.config.Cache.Put(chunks.KeyOf(m.config.Submitter, want), data)
			return data, nil
		}
		reply, err = m.askForContent(file.request(op, index))
	}
	if err != nil {
		return nil, err
	}
	data, sum := unpack(reply.Data, file.chunkSize(index))
	if data == nil || known && sum != want {
		return nil, errGarbled
	}
	m.config.Cache.Put(chunks.KeyOf(m.config.Submitter, sum), data)
	m.addSums(file, index, sum)
	return data, nil
}

// arrived returns a chunk that reached the cache while a request for it waited for its turn, or nil.
func (m *Mirror) arrived(sum view.Sum, size int) []byte {
	if key := chunks.KeyOf(m.config.Submitter, sum); m.config.Cache.Has(key) {
		if data := make([]byte, size+chunks.Trailer); m.config.Cache.Get(key, size, data) {
			return data[:size]
		}
	}
	return nil
}

func (m *Mirror) fetchUnhashed(file File, id chunkID) ([]byte, error) {
	if data := m.recent.get(id, false); data != nil {
		return data, nil
	}
	if data := m.arrived(versionSum(id), file.chunkSize(id.index)); data != nil {
		return data, nil
	}
	reply, err := m.askForContent(file.request(view.OpRead, id.index))
	if err != nil {
		return nil, err
	}
	data, err := view.Decompress(reply.Data)
	if err != nil || len(data) != file.chunkSize(id.index) {
		return nil, errGarbled
	}
	if !file.passing || !m.recent.put(id, data) {
		m.config.Cache.Put(chunks.KeyOf(m.config.Submitter, versionSum(id)), data)
	}
	return data, nil
}

func (m *Mirror) askForContent(request view.Request) (view.Reply, error) {
	reply, err := m.conn.ask(m.conn.open, request)
	switch {
	case reply.Refused:
		err = ErrRefused
	case reply.Changed:
		err = ErrChanged
	}
	return reply, err
}

// unpack returns nil unless the data is a chunk of that size.
func unpack(compressed []byte, size int) ([]byte, view.Sum) {
	data, err := view.Decompress(compressed)
	if err != nil || len(data) != size {
		return nil, view.Sum{}
	}
	return data, sha256.Sum256(data)
}

// expect lets other donors wait for a chunk that is on its way.
func (m *Mirror) expect(id chunkID) (arrived func()) {
	done := make(chan struct{})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.arriving[id] = done
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.arriving, id)
		close(done)
	}
}

func (m *Mirror) addSums(file File, first int, sums ...view.Sum) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.sums) >= maxKnown {
		clear(m.sums)
		clear(m.foretold)
	}
	for i, sum := range sums {
		m.sums[chunkID{file.Entry.Version, first + i}] = sum
	}
}

// batch fetches chunks into the cache, many at once, and no more than half of what that holds.
type batch struct {
	mirror *Mirror
	room   int64
	tokens chan struct{}
	group  sync.WaitGroup
}

func (m *Mirror) newBatch() *batch {
	return &batch{mirror: m, room: m.config.Cache.Quota() / 2, tokens: make(chan struct{}, view.Window/2)}
}

// add leaves any failure to the attempt that needs the chunk.
func (b *batch) add(ctx context.Context, file File, index int) {
	m := b.mirror
	if b.room -= int64(file.chunkSize(index)); b.room < 0 || index < 0 || index >= file.Entry.Chunks() {
		return
	}
	sum, known, err := m.sum(ctx, file, index)
	if err != nil {
		b.room = -1
	} else if !known || !m.config.Cache.Has(chunks.KeyOf(m.config.Submitter, sum)) {
		b.tokens <- struct{}{}
		b.group.Go(func() {
			_, _ = m.shared(ctx, file, view.OpRead, index)
			<-b.tokens
		})
	}
}

func (m *Mirror) readAhead(ctx context.Context, file File, first, count int) {
	b := m.newBatch()
	for index := first; index < min(first+count, file.Entry.Chunks()); index++ {
		b.add(ctx, file, index)
	}
	b.group.Wait()
}

func (m *Mirror) fetchAhead(facts []view.Fact) {
	if len(facts) == 0 {
		return
	}
	b := m.newBatch()
	for _, fact := range facts {
		for _, index := range slices.Sorted(maps.Keys(fact.Sums)) {
			b.add(m.conn.open, File{Path: fact.Path, Entry: fact.Entry}, index)
		}
	}
	b.group.Wait()
}
