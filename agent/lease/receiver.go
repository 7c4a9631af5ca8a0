package lease

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"zing/gridlet"
)

// MaxFiles bounds the files and folders of one gridlet, in each direction.
const MaxFiles = 100_000

// ErrMalformed marks files that their sender got wrong, as against those that this machine couldn't store.
var ErrMalformed = errors.New("malformed")

// FileReceiver stores the files of one attempt as they arrive from a peer.
// It touches the disk only when there is something to keep there.
type FileReceiver struct {
	// Memory is how many more bytes of files may stay Inline.
	Memory int

	dir   string
	limit int64
	size  int64

	root    *os.Root
	files   []gridlet.File
	folders map[string]bool // every name so far, and whether it is a folder
	open    *os.File
	// current takes the data, unless the last file is inline.
	current        io.Writer
	inline         bool
	stdout, stderr gridlet.Spool
	// reserved is the memory that the last file has asked for and not yet filled.
	reserved int
}

// NewFileReceiver stores at most limit bytes under dir, which must not exist yet.
func NewFileReceiver(dir string, limit int64) *FileReceiver {
	return &FileReceiver{
		dir: dir, limit: limit,
		stdout: gridlet.Spool{Path: filepath.Join(dir, "stdout")},
		stderr: gridlet.Spool{Path: filepath.Join(dir, "stderr")},
	}
}

// Size is the bytes stored so far.
func (r *FileReceiver) Size() int64 { return r.size }

// Take stores a message that has a File or Data.
func (r *FileReceiver) Take(message Message, data []byte) error {
	if message.File != nil {
		if err := r.begin(*message.File); err != nil {
			return err
		}
	}
	if len(data) == 0 {
		return nil
	}
	if r.current == nil && !r.inline {
		return fmt.Errorf("%w: data outside any file", ErrMalformed)
	}
	if r.size += int64(len(data)); r.size > r.limit {
		return &gridlet.LimitError{Limit: humanize.IBytes(uint64(r.limit))}
	}
	if r.open != nil || r.inline {
		return r.extend(&r.files[len(r.files)-1], data)
	}
	_, err := r.current.Write(data)
	return err
}

func (r *FileReceiver) extend(file *gridlet.File, data []byte) error {
	file.Size += int64(len(data))
	if r.inline && len(data) <= r.Memory {
		file.Inline, r.Memory, r.reserved = append(file.Inline, data...), r.Memory-len(data), max(0, r.reserved-len(data))
		return nil
	} else if r.inline {
		if err := r.create(*file); err != nil {
			return err
		}
		data, file.Inline, r.inline, r.Memory = append(file.Inline, data...), nil, false, 0
	}
	file.Sum = crc32.Update(file.Sum, gridlet.SumTable(), data)
	_, err := r.open.Write(data)
	return err
}

func (r *FileReceiver) begin(file File) error {
	if err := r.endFile(); err != nil {
		return err
	}
	switch file.Stream {
	case Stdout:
		r.current = &r.stdout
		return nil
	case Stderr:
		r.current = &r.stderr
		return nil
	}
	if err := r.checkName(file.Name, file.Mode.IsDir()); err != nil {
		return err
	}
	kind := file.Mode.Type()
	if kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink {
		kind = fs.ModeIrregular
	}
	if kind == fs.ModeIrregular && file.Mode.IsDir() {
		return fmt.Errorf("%w: %q is both a folder and something else", ErrMalformed, file.Name)
	}
	stored := gridlet.File{Name: file.Name, Mode: kind | file.Mode.Perm(), ModTime: file.ModTime, AccessTime: file.AccessTime}
	if r.inline = r.Memory > 0 && file.Size <= int64(r.Memory) && !kind.IsDir(); r.inline {
		r.reserved = int(max(0, file.Size))
		stored.Inline = make([]byte, 0, r.reserved)
	}
	if r.files = append(r.files, stored); r.inline {
		return nil
	}
	return r.create(stored)
}

func (r *FileReceiver) create(file gridlet.File) (err error) {
	if r.root == nil {
		if err := os.MkdirAll(r.filesDir(), 0o755); err != nil {
			return err
		}
		if r.root, err = os.OpenRoot(r.filesDir()); err != nil {
			return err
		}
	}
	if file.Mode.IsDir() {
		return r.root.MkdirAll(file.Name, 0o755)
	}
	if parent := path.Dir(file.Name); parent != "." {
		if err := r.root.MkdirAll(parent, 0o755); err != nil {
			return err
		}
	}
	// The owner's read bit is always set, or a result could make itself impossible to merge.
	mode := cmp.Or(file.Mode.Perm(), 0o644) | 0o400
	if r.open, err = r.root.OpenFile(file.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return err
	}
	r.current = r.open
	return r.open.Chmod(mode)
}

// checkName checks a name against the earlier ones, so that whatever fails after it is this machine's fault.
func (r *FileReceiver) checkName(name string, folder bool) error {
	if !LocalName(name) {
		return fmt.Errorf("%w: the name %q is not inside its folder", ErrMalformed, name)
	}
	if r.folders == nil {
		r.folders = map[string]bool{}
	}
	for at, isFolder := name, folder; at != "."; at, isFolder = path.Dir(at), true {
		if wasFolder, seen := r.folders[at]; seen && (!wasFolder || !isFolder) {
			return fmt.Errorf("%w: the name %q comes twice", ErrMalformed, at)
		}
		r.folders[at] = isFolder
	}
	if max(len(r.folders), len(r.files)) > MaxFiles {
		return &gridlet.LimitError{Limit: fmt.Sprint(MaxFiles, " files")}
	}
	return nil
}

// LocalName reports whether name is a clean, slash-separated path below a folder, which a file can have.
func LocalName(name string) bool {
	const maxPath, maxPart = 2048, 255
	tooLong := func(part string) bool { return len(part) > maxPart }
	return name != "." && len(name) <= maxPath && filepath.IsLocal(name) && path.Clean(filepath.ToSlash(name)) == name &&
		!strings.ContainsRune(name, 0) && !slices.ContainsFunc(strings.Split(name, "/"), tooLong)
}

func (r *FileReceiver) endFile() error {
	open := r.open
	r.Memory -= r.reserved // Or false sizes could claim it again and again.
	r.open, r.current, r.inline, r.reserved = nil, nil, false, 0
	if open == nil {
		return nil
	}
	if err := open.Close(); err != nil {
		return err
	}
	if file := r.files[len(r.files)-1]; !file.ModTime.IsZero() {
		return r.root.Chtimes(file.Name, file.ModTime, file.ModTime)
	}
	return nil
}

func (r *FileReceiver) filesDir() string { return filepath.Join(r.dir, "files") }

// Close returns what arrived. The result's Dir exists only if it has Files.
func (r *FileReceiver) Close() (gridlet.Result, error) {
	fileErr := r.endFile()
	if r.root != nil {
		r.root.Close()
	}
	stdout, stdoutErr := r.stdout.Close()
	stderr, stderrErr := r.stderr.Close()
	slices.SortFunc(r.files, func(a, b gridlet.File) int { return strings.Compare(a.Name, b.Name) })
	result := gridlet.Result{Dir: r.filesDir(), Files: r.files, Stdout: stdout, Stderr: stderr}
	return result, errors.Join(fileErr, stdoutErr, stderrErr)
}

// Discard removes whatever is left of the files on disk.
func (r *FileReceiver) Discard() {
	if result, _ := r.Close(); r.root != nil || result.Stdout.Path != "" || result.Stderr.Path != "" {
		_ = os.RemoveAll(r.dir) // Its parent is swept when the lease or the job ends.
	}
}
