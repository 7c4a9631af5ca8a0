package gridlet

import (
	"bytes"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"

	"zing/gridlet/outputs"
)

// Result is what one run of a gridlet left behind, as stored on the submitter.
// It comes from another machine, so nothing in it is trusted but its shape:
// every name is local to Dir, and every file there is a regular file or a folder.
type Result struct {
	// Peer is the machine that ran it.
	Peer string
	// Exit is the exit code, or 128 plus the number of the signal that ended the run.
	Exit     int
	TimedOut bool
	Stdout   Output
	Stderr   Output
	// Dir holds Files. It lasts until the job ends, and must not be changed: it is the checkpoint.
	Dir string
	// Files are those that the run created or changed, sorted by name.
	Files []File
	// Removed are the inputs that the run deleted.
	Removed []string
	Started time.Time
	Elapsed time.Duration
	Lookups *Lookups `cbor:"-"`
	// Report comes from a donor that ran it in a view. Seen takes its place once it is verified.
	Report *Report      `cbor:"-"`
	Seen   outputs.Seen `cbor:"-"`
	// InPlace means that it comes from RunHere, so its files are where they belong.
	InPlace bool `cbor:",omitempty"`
	// Replayed means that it was merged before a restart. One that isn't may still have been
	// partly or wholly applied just before a kill.
	Replayed bool `cbor:"-"`
	// Damaged means that a Replayed result's stored files are no longer as they arrived.
	Damaged bool `cbor:"-"`
}

// File is one file or folder of a result. A link is stored as a file that holds its target, and
// whatever else can't travel, such as a FIFO or a hard link, as an empty one with fs.ModeIrregular.
type File struct {
	Name       string
	Mode       fs.FileMode
	ModTime    time.Time
	AccessTime time.Time `cbor:",omitzero"`
	Size       int64
	// Sum is the CRC-32C of the content, which shows whether a stored result is still whole.
	Sum uint32
	// Inline, unless it is nil, is the content of a file that was never stored.
	Inline []byte `cbor:"-"`
}

// Output is a captured stream. A short one stays in memory, so a small task costs no file.
type Output struct {
	Inline []byte
	// Path is set in place of Inline when the stream is long.
	Path string
	Size int64
	Sum  uint32
}

// Open reads the stream from its start.
func (o Output) Open() (io.ReadCloser, error) {
	if o.Path == "" {
		return io.NopCloser(bytes.NewReader(o.Inline)), nil
	}
	return os.Open(o.Path)
}

// WriteTo copies the whole stream to w.
func (o Output) WriteTo(w io.Writer) (int64, error) { return o.WriteFrom(w, 0) }

// WriteFrom copies the stream to w, less its first so many bytes.
func (o Output) WriteFrom(w io.Writer, offset int64) (int64, error) {
	if o.Path == "" {
		return bytes.NewReader(o.Inline[offset:]).WriteTo(w)
	}
	r, err := os.Open(o.Path)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	if _, err := r.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.Copy(w, r)
}

// Intact rereads a long stream, and reports whether it is still as it was captured.
func (o Output) Intact() bool {
	if o.Path == "" {
		return true
	}
	hash := crc32.New(SumTable())
	size, err := o.WriteTo(hash)
	return err == nil && size == o.Size && hash.Sum32() == o.Sum
}
