package mirror

import (
	"slices"
	"sync"
)

// mostRecent bounds the bytes of a job's inputs that stay in memory.
const mostRecent = 2 * SmallInput

// recentInputs holds the small inputs of a near submitter's attempts. Most are read once, so the cache would only lose software to them.
type recentInputs struct {
	mu sync.Mutex
	// chunks has the oldest first.
	chunks []recentChunk
	size   int
}

type recentChunk struct {
	id   chunkID
	data []byte
	read bool
}

// put drops only chunks that have been read, and reports whether that made room.
func (r *recentInputs) put(id chunkID, data []byte) bool {
	const mostChunks = 1024
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.size+len(data) > mostRecent || len(r.chunks) >= mostChunks {
		at := slices.IndexFunc(r.chunks, func(c recentChunk) bool { return c.read })
		if at < 0 {
			return false
		}
		r.size -= len(r.chunks[at].data)
		r.chunks = slices.Delete(r.chunks, at, at+1)
	}
	r.chunks, r.size = append(r.chunks, recentChunk{id: id, data: data}), r.size+len(data)
	return true
}

// get returns nil for a chunk that it lacks. read says that it is for an attempt.
func (r *recentInputs) get(id chunkID, read bool) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := slices.IndexFunc(r.chunks, func(c recentChunk) bool { return c.id == id })
	if at < 0 {
		return nil
	}
	r.chunks[at].read = r.chunks[at].read || read
	return r.chunks[at].data
}
