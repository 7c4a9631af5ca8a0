package lease

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"

	"zing/gridlet"
)

// Growth says where the data of its message belongs, in a stream or a file of a gridlet that still runs.
type Growth struct {
	Stream Stream `cbor:",omitempty"`
	Name   string `cbor:",omitempty"`
	// Offset is the bytes sent so far, or 0 for a file that has been made anew.
	Offset int64 `cbor:",omitempty"`
}

// ErrSealed means that an attempt's partial result has been put to another use.
var ErrSealed = errors.New("the attempt has been stopped")

// Partial stores what has come back of an attempt that still runs. It is safe for concurrent use.
type Partial struct {
	dir   string
	limit int64

	mu     sync.Mutex
	sealed bool
	size   int64
	// files holds the streams too, by their slash-separated paths in dir.
	files map[string]gridlet.File
}

// NewPartial stores at most limit bytes under dir, which it makes when the first arrive.
func NewPartial(dir string, limit int64) *Partial {
	return &Partial{dir: dir, limit: limit, files: map[string]gridlet.File{}}
}

var streamNames = map[Stream]string{Stdout: "stdout", Stderr: "stderr"}

// Take stores more of a file or a stream.
func (p *Partial) Take(growth Growth, data []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	key, isStream := streamNames[growth.Stream]
	if !isStream {
		key = path.Join("files", growth.Name)
	}
	file, flags := p.files[key], os.O_WRONLY|os.O_APPEND
	switch p.size += int64(len(data)); {
	case p.sealed:
		return nil
	case !isStream && !LocalName(growth.Name), growth.Offset != 0 && growth.Offset != file.Size:
		return fmt.Errorf("%w: %q is not inside its folder, or has a gap", ErrMalformed, growth.Name)
	case p.size > p.limit || len(p.files) > MaxFiles:
		return &gridlet.LimitError{Limit: fmt.Sprintf("%s or %d files", humanize.IBytes(uint64(p.limit)), MaxFiles)}
	}
	name := filepath.Join(p.dir, key)
	if growth.Offset == 0 {
		file, flags = gridlet.File{Name: growth.Name, Mode: 0o644}, os.O_WRONLY|os.O_CREATE|os.O_TRUNC
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
	}
	out, err := os.OpenFile(name, flags, file.Mode)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	if err = errors.Join(err, out.Close()); err == nil {
		file.Size, file.Sum = file.Size+int64(len(data)), crc32.Update(file.Sum, gridlet.SumTable(), data)
		p.files[key] = file
	}
	return err
}

// Size is the bytes that have arrived.
func (p *Partial) Size() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size
}

// Result describes what has arrived so far. Its files may go on growing.
func (p *Partial) Result() gridlet.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	result := gridlet.Result{Dir: filepath.Join(p.dir, "files")}
	for _, key := range slices.Sorted(maps.Keys(p.files)) {
		file := p.files[key]
		stream := gridlet.Output{Path: filepath.Join(p.dir, key), Size: file.Size, Sum: file.Sum}
		switch key {
		case streamNames[Stdout]:
			result.Stdout = stream
		case streamNames[Stderr]:
			result.Stderr = stream
		default:
			result.Files = append(result.Files, file)
		}
	}
	return result
}

// Seal ignores all that arrives from now on, and returns what has.
func (p *Partial) Seal() gridlet.Result {
	p.mu.Lock()
	p.sealed = true
	p.mu.Unlock()
	return p.Result()
}

// Discard removes it from the disk.
func (p *Partial) Discard() {
	if result := p.Seal(); p.size > 0 {
		_ = os.RemoveAll(filepath.Dir(result.Dir)) // Its parent goes when the job ends.
	}
}

// moveTo gives up a file of which just so many bytes have arrived, to be completed at another path.
func (p *Partial) moveTo(target, name string, size int64) (gridlet.File, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := path.Join("files", name)
	file, found := p.files[key]
	switch {
	case p.sealed:
		return file, ErrSealed
	case !found || file.Size != size:
		return file, fmt.Errorf("%w: it goes on from %d bytes of %q that never came", ErrMalformed, size, name)
	}
	delete(p.files, key)
	return file, os.Rename(filepath.Join(p.dir, key), target)
}

// Resume makes the file that has just begun start with the bytes that a partial result has of it.
func (r *FileReceiver) Resume(partial *Partial, size int64) error {
	if partial == nil || r.open == nil {
		return fmt.Errorf("%w: it goes on from bytes that were not asked for", ErrMalformed)
	}
	file := &r.files[len(r.files)-1]
	target := filepath.Join(r.filesDir(), file.Name)
	start, err := partial.moveTo(target, file.Name, size)
	if err != nil {
		return err
	}
	r.open.Close()
	if r.open, err = r.root.OpenFile(file.Name, os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return err
	}
	r.current, r.size, file.Size, file.Sum = r.open, r.size+size, start.Size, start.Sum
	return r.open.Chmod(file.Mode.Perm() | 0o400)
}
