// Package view shows a donor the submitter's files at their own paths, as far as the submitter allows.
//
// This package is the submitter's side: the Policy that sorts files into tiers, and the View that
// serves them and verifies what an attempt saw. On the donor, package mirror fetches files,
// chunks caches them, and viewfs mounts them.
package view

import (
	"crypto/sha256"
	"io"
	"io/fs"
	"sync"
	"time"

	"zing/agent/wire"

	"github.com/klauspost/compress"
	"github.com/klauspost/compress/zstd"
)

// Protocol names the stream on which a donor reads a view, and PeerProtocol that on which it gets
// chunks from another of the job's donors. Each starts with a token.
const Protocol, PeerProtocol = "/zing/view/3", "/zing/view-peer/2"

const (
	// ChunkSize is the unit in which files move and are cached.
	ChunkSize = 256 << 10
	// SumWindow is how many chunks' sums one request gets.
	SumWindow = 16
	// MaxRequest and MaxReply bound messages, in bytes.
	MaxRequest, MaxReply = 4 << 20, 64 << 20
	// MaxNames bounds a listing, and MaxAhead the paths that are sent ahead.
	MaxNames, MaxAhead = 200_000, 20_000
	maxPath            = 4096
)

// Sum identifies a chunk by its content.
type Sum = [sha256.Size]byte

// The bits of Entry.Access, as in access(2).
const (
	MayRun = 1 << iota
	MayWrite
	MayRead
)

// Entry is what a path is on the submitter. A path that is missing and one that is Private look the same.
type Entry struct {
	_ struct{} `cbor:",toarray"`
	// Version changes with the file. It is 0 if there is none.
	Version uint64
	Mode    fs.FileMode
	Size    int64
	// Blocks is the room that it takes on the disk, in units of 512 bytes.
	Blocks                          int64
	ModTime, AccessTime, ChangeTime int64
	Inode                           uint64
	Links                           uint32
	Target                          string
	// Access is what the submitter's user may do with it.
	Access uint8
	// Foreign means that it belongs to another user or group. Only then are UID and GID set.
	Foreign  bool
	UID, GID uint32
	// Extended means that it has extended attributes or an access list, which don't travel.
	Extended bool
	// Stable entries are verified for the whole job, so a donor need not report their use.
	Stable bool
	// Scratch means that what an attempt writes at this path is its own, and doesn't come back.
	Scratch bool
}

// Exists reports whether there is a file.
func (e Entry) Exists() bool { return e.Version != 0 }

// Chunks is the number of chunks in a regular file.
func (e Entry) Chunks() int { return int((e.Size + ChunkSize - 1) / ChunkSize) }

// Name is one line of a listing.
type Name struct {
	_    struct{} `cbor:",toarray"`
	Name string
	Type fs.FileMode
}

// Op is what a Request asks for.
type Op uint8

// The operations. OpUsed has no reply.
const (
	OpLookup Op = iota + 1
	// OpList gets a folder's names, unless Version is that of the listing.
	OpList
	// OpSums gets the sums of a window of chunks from Chunk on, and OpRead that one chunk.
	OpSums
	OpRead
	// OpAhead gets what the last run used, or else the libraries of the program: that at Path, if any. With Whole, all of each.
	OpAhead
	OpUsed
)

// Request is a donor's question. Replies may come in any order.
type Request struct {
	ID uint64 `cbor:"1,keyasint,omitempty"`
	Op Op     `cbor:"2,keyasint,omitempty"`
	// Grant is the Ticket.Grant of the attempt that asks.
	Grant   uint64 `cbor:"3,keyasint,omitempty"`
	Path    string `cbor:"4,keyasint,omitempty"`
	Version uint64 `cbor:"5,keyasint,omitempty"`
	Chunk   int    `cbor:"6,keyasint,omitempty"`
	Whole   bool   `cbor:"7,keyasint,omitempty"`
	Used    []Use  `cbor:"8,keyasint,omitempty"`
	// Sum, which OpRead needs to be referred to another donor, and Size are the chunk's.
	Sum  Sum `cbor:"9,keyasint,omitzero"`
	Size int `cbor:"10,keyasint,omitempty"`
}

// Use is a stable path that was looked up, with the chunks that were read.
type Use struct {
	_      struct{} `cbor:",toarray"`
	Path   string
	Listed bool
	Chunks []int
}

// Reply answers the Request with the same ID.
type Reply struct {
	ID uint64 `cbor:"1,keyasint,omitempty"`
	// Refused means that the content may not travel, and Changed that the version is gone.
	Refused bool   `cbor:"2,keyasint,omitempty"`
	Changed bool   `cbor:"3,keyasint,omitempty"`
	Entry   *Entry `cbor:"4,keyasint,omitempty"`
	// Version and Stable are those of a listing.
	Stable  bool   `cbor:"10,keyasint,omitempty"`
	Version uint64 `cbor:"5,keyasint,omitempty"`
	Names   []Name `cbor:"6,keyasint,omitempty"`
	Sums    []Sum  `cbor:"7,keyasint,omitempty"`
	// Data is a compressed chunk, or Donor says whom to ask for it.
	Donor string `cbor:"11,keyasint,omitempty"`
	Data  []byte `cbor:"8,keyasint,omitempty"`
	Ahead []Fact `cbor:"9,keyasint,omitempty"`
}

// Fact is what is sent ahead about one path.
type Fact struct {
	_     struct{} `cbor:",toarray"`
	Path  string
	Entry Entry
	// Names is a folder's listing, if Listing, its version, is not 0.
	Listing uint64
	Names   []Name
	Sums    map[int]Sum
	// Data is a small file's compressed content, in a brief.
	Data []byte
}

// Setup tells a donor how to present a job's view.
type Setup struct {
	// Token opens the view's stream.
	Token    string
	UID, GID int
	Groups   []int
	Host     string
	// Dir is the working folder, and Program the file to run.
	Dir, Program string
}

// Neither constructor can fail with these options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(ChunkSize), zstd.WithEncoderConcurrency(readers))
		return encoder
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(ChunkSize))
		return decoder
	})
)

// ReadToken takes the start of a stream, and closes one that stays silent.
func ReadToken(r io.Reader, stream io.Closer) (string, error) {
	defer time.AfterFunc(time.Minute, func() { stream.Close() }).Stop()
	return wire.Read[string](r, 256)
}

// stored starts a chunk that travels as it is. No zstd frame starts so.
const stored = 0

// Compress appends Reply.Data to a buffer. It doesn't try photos, video and the like.
func Compress(buffer, chunk []byte) []byte {
	const sample, dense = 4 << 10, 7.8 // Bits in each byte.
	isDense := func(from int) bool {
		return float64(compress.ShannonEntropyBits(chunk[from:from+sample])) > dense*sample
	}
	if len(chunk) > SmallFile && isDense(len(chunk)/4) && isDense(3*len(chunk)/4) {
		return append(append(buffer, stored), chunk...)
	}
	return encoder().EncodeAll(chunk, buffer)
}

// Decompress opens Reply.Data, and refuses more than a chunk.
func Decompress(data []byte) ([]byte, error) {
	if len(data) > 0 && len(data) <= 1+ChunkSize && data[0] == stored {
		return data[1:], nil
	}
	return decoder().DecodeAll(data, nil)
}

// GroupNames is read by programs that show or store who owns a file. It is never Stable, so such a program is shown true owners unless this file is its user's.
const GroupNames = "/etc/group"
