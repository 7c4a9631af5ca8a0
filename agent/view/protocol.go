// Package view shows a donor the submitter's files at their own paths, as far as the submitter allows.
//
// This package is the submitter's side: the Policy that sorts files into tiers, and the View that
// serves them and verifies what an attempt saw. On the donor, package mirror fetches files,
// chunks caches them, and viewfs mounts them.
package view

import (
	"crypto/sha256"
	"io/fs"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Protocol names the stream on which a donor reads a view.
const Protocol = "/zing/view/1"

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
	ModTime int64
	Inode   uint64
	Links   uint32
	Target  string
	// Access is what the submitter's user may do with it.
	Access uint8
	// Foreign means that it belongs to another user or group.
	Foreign bool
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
	// OpAhead gets what the last run used. With Whole, it guesses if there was none.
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
	// Data is a compressed chunk.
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
}

// Setup tells a donor how to present a job's view.
type Setup struct {
	// Token opens the view's stream.
	Token    string
	UID, GID int
	Host     string
	Umask    fs.FileMode
	// Dir is the working folder, and Program the file to run.
	Dir, Program string
	Needs        Processor
}

// Ticket goes with an attempt.
type Ticket struct {
	Grant uint64 `cbor:"1,keyasint,omitempty"`
	// When Epoch rises, a donor forgets the entries that aren't stable. When Generation does, it forgets all.
	Epoch      int `cbor:"2,keyasint,omitempty"`
	Generation int `cbor:"3,keyasint,omitempty"`
	// Paths are the attempt's own inputs, which a donor can fetch while it waits.
	Paths []string `cbor:"4,keyasint,omitempty"`
}

// Report is what an attempt saw of all that isn't stable.
type Report struct {
	Ticket Ticket `cbor:"1,keyasint,omitempty"`
	// Seen holds the version of each path that it looked up.
	Seen map[string]uint64 `cbor:"2,keyasint,omitempty"`
	// Refused is a path whose content or names it didn't get, and Changed one that changed under it.
	Refused string `cbor:"3,keyasint,omitempty"`
	Changed string `cbor:"4,keyasint,omitempty"`
	// Unsupported is something that it tried and that works only on the submitter.
	Unsupported string `cbor:"5,keyasint,omitempty"`
}

// Void reports whether the donor itself knows that the attempt doesn't count.
func (r Report) Void() bool { return r.Refused != "" || r.Changed != "" || r.Unsupported != "" }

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

// Decompress opens Reply.Data, and refuses more than a chunk.
func Decompress(data []byte) ([]byte, error) { return decoder().DecodeAll(data, nil) }
