package view

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"zing/agent/wire"
	"zing/gridlet/outputs"
)

const (
	// readers is how many chunks are read and compressed at once for one donor.
	readers = 4
	// Window is how many requests for content a donor may have open. Look-ups never wait behind that many.
	Window = 128
)

// server answers a view's donors, as far as its policy allows.
type server struct {
	program string
	policy  *policy
	grants  *grants
	lessons *Lessons
	served  *served
	memory  *memory
	library *Library
	sources sources
	// listed holds the user's folders that donors have listed.
	listed sync.Map
	// unfaithful is set once a donor has been denied something that an attempt here would have had.
	unfaithful, ended atomic.Bool
}

func (s *server) serve(stream io.ReadWriteCloser, donor string) error {
	defer s.sources.join(donor)()
	askForShortTurns()
	var writing sync.Mutex
	answer := func(request Request) {
		packed := buffers.Get().(*chunkBuffer)
		defer buffers.Put(packed)
		reply := s.answer(request, donor, packed[:0])
		if reply.ID = request.ID; reply.Refused || reply.Changed {
			s.unfaithful.Store(true)
		}
		writing.Lock()
		defer writing.Unlock()
		if wire.Write(stream, reply) != nil {
			stream.Close()
		}
	}
	var workers sync.WaitGroup
	slow := make(chan Request, Window)
	for range readers {
		workers.Go(func() {
			for request := range slow {
				answer(request)
			}
		})
	}
	defer workers.Wait()
	defer close(slow)
	defer stream.Close()
	for reader := bufio.NewReader(stream); ; {
		request, err := wire.Read[Request](reader, MaxRequest)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case s.ended.Load():
			return errEnded
		case request.Op == OpUsed:
			s.memory.addUses(request.Used)
		case request.Op == OpLookup || request.Op == OpList:
			answer(request)
		case len(request.Path) >= maxPath:
			answer(Request{ID: request.ID})
		default:
			request.Used = nil
			slow <- request
		}
	}
}

// answer may put the reply's data in a buffer.
func (s *server) answer(request Request, donor string, buffer []byte) Reply {
	if request.Op == OpAhead && request.Path == "" {
		return Reply{Ahead: s.describe(s.expected(request.Whole))}
	}
	if !canonical(request.Path) {
		return Reply{Refused: true}
	}
	g := s.grants.find(request.Grant)
	switch request.Op {
	case OpLookup:
		entry := s.lookUp(request.Path, g)
		return Reply{Entry: &entry}
	case OpAhead:
		if info, _ := statExact(request.Path); s.policy.rule(request.Path, info, nil).tier == Software && info != nil && info.Mode().IsRegular() {
			return Reply{Ahead: s.describe(s.guess(request.Path, request.Whole))}
		}
	case OpList:
		return s.list(request.Path, request.Version, g)
	case OpSums, OpRead:
		return s.read(request, g, donor, buffer)
	}
	return Reply{Refused: true}
}

func (s *server) lookUp(name string, g *grant) Entry {
	info, target := statExact(name)
	r := s.policy.rule(name, info, g)
	if info == nil || r.level == nothing {
		if info != nil {
			if s.lessons.note(s.lessons.withheld, name); s.policy.counts(name, r) {
				s.unfaithful.Store(true)
			}
		}
		// The answer must not depend on whether there is a file.
		r = s.policy.rule(name, nil, g)
		return Entry{Stable: r.stable && info == nil && s.served.addEntry(name, 0), Scratch: r.scratch}
	}
	s.lessons.scanForVariables(name, info, r)
	inode := outputs.InodeOf(info)
	entry := Entry{
		Version: versionOf(info), Mode: info.Mode(), Size: info.Size(), Blocks: inode.Blocks,
		ModTime: info.ModTime().UnixNano(), AccessTime: inode.Accessed, ChangeTime: inode.Changed,
		Inode: maphash.Comparable(seed, [2]uint64{device(info), inode.Number}) >> 2, Links: uint32(inode.Links),
		Target: target, Access: access(name), Foreign: isForeign(info),
		Extended: r.tier != Software && r.level == content && hasAttributes(name),
		Stable:   r.stable && s.served.addEntry(name, versionOf(info)), Scratch: r.scratch,
	}
	if info.IsDir() && !entry.Stable {
		s.grants.folders.add(name, entry.ChangeTime)
	}
	if entry.Foreign {
		entry.UID, entry.GID = uint32(inode.User), uint32(inode.Group)
	}
	return entry
}

func isForeign(info fs.FileInfo) bool {
	inode := outputs.InodeOf(info)
	return inode.User != os.Getuid() || inode.Group != os.Getgid()
}

func (s *server) list(name string, known uint64, g *grant) Reply {
	info, _ := statExact(name)
	r := s.policy.rule(name, info, g)
	if r.level < content && r.scratch {
		return Reply{Version: 1}
	}
	if r.level < content || info == nil || !info.IsDir() {
		return Reply{Refused: true}
	}
	names, stamp, err := readNames(name)
	if err != nil || len(names) > MaxNames {
		return Reply{Refused: true}
	}
	stable := r.stable && r.tier == Software
	if stable {
		s.served.addListing(name, stamp)
	} else if r.tier != Software {
		s.listed.Store(name, true)
	}
	if stamp.version == known {
		names = nil
	}
	return Reply{Version: stamp.version, Names: names, Stable: stable}
}

// open returns a file that may travel, if it still has the version that the donor knows.
func (s *server) open(name string, version uint64, g *grant) (*os.File, fs.FileInfo, ruling, Reply) {
	info, _ := statExact(name)
	r := s.policy.rule(name, info, g)
	switch {
	case r.level < content || info == nil && s.policy.rule(name, nil, g).tier != Software:
		return nil, nil, r, Reply{Refused: true}
	case versionOf(info) != version || info == nil || !info.Mode().IsRegular():
		return nil, nil, r, Reply{Changed: true}
	}
	file, err := openContent(name)
	if err != nil {
		return nil, nil, r, Reply{Refused: true}
	}
	outputs.StampOf(info).Settle()
	return file, info, r, Reply{}
}

func (s *server) read(request Request, g *grant, donor string, buffer []byte) Reply {
	file, info, r, failure := s.open(request.Path, request.Version, g)
	if file == nil {
		return failure
	}
	defer file.Close()
	chunks := Entry{Size: info.Size()}.Chunks()
	if request.Chunk < 0 || request.Chunk >= chunks {
		return Reply{Refused: true}
	}
	if r.tier != Software {
		s.policy.scanScript(request.Path, info)
	}
	if request.Op == OpRead && request.Sum != (Sum{}) {
		if other := s.sources.refer(chunkID{request.Version, request.Chunk}, donor); other != "" {
			return Reply{Donor: other}
		}
	}
	var reply Reply
	var err error
	if request.Op == OpRead {
		err = withChunk(file, request.Version, request.Chunk, func(data []byte) { reply.Data = Compress(buffer, data) })
	}
	for i := request.Chunk; request.Op == OpSums && err == nil && i < min(chunks, request.Chunk+SumWindow); i++ {
		var sum Sum
		sum, err = s.library.sum(file, request.Version, i)
		reply.Sums = append(reply.Sums, sum)
	}
	if err != nil {
		return Reply{Changed: true}
	}
	s.served.addContent(request.Path, r.tier, donor, len(reply.Data))
	return reply
}

// chunkBuffer has room for a chunk that grows when it is compressed.
type chunkBuffer [ChunkSize + 1<<10]byte

var (
	buffers    = sync.Pool{New: func() any { return new(chunkBuffer) }}
	errChanged = errors.New("the file has changed")
)

// withChunk passes on a chunk only if the file still has its version once that is read.
func withChunk(file *os.File, version uint64, index int, use func([]byte)) error {
	buffer := buffers.Get().(*chunkBuffer)
	defer buffers.Put(buffer)
	size, err := file.ReadAt(buffer[:ChunkSize], int64(index)*ChunkSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if info, _ := file.Stat(); versionOf(info) != version {
		return errChanged
	}
	use(buffer[:size])
	return nil
}

// maxSums bounds the sums that are remembered, which then stand for 64 GiB.
const maxSums = 1 << 18

type chunkID struct {
	version uint64
	index   int
}

func (l *Library) sum(file *os.File, version uint64, index int) (Sum, error) {
	l.mu.Lock()
	sum, known := l.sums[chunkID{version, index}]
	l.mu.Unlock()
	if known {
		return sum, nil
	}
	if err := withChunk(file, version, index, func(data []byte) { sum = sha256.Sum256(data) }); err != nil {
		return sum, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.sums) >= maxSums {
		clear(l.sums)
	}
	l.sums[chunkID{version, index}] = sum
	return sum, nil
}
