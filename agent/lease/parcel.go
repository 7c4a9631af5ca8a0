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

// ErrMalformed marks a parcel that its sender got wrong, as against one that this machine couldn't store.
var ErrMalformed = errors.New("malformed")

// Parcel stores the files of one attempt as they arrive from a peer.
// It touches the disk only when there is something to keep there.
type Parcel struct {
	dir   string
	limit int64
	size  int64

	root           *os.Root
	files          []gridlet.File
	folders        map[string]bool // every name so far, and whether it is a folder
	open           *os.File
	current        io.Writer
	stdout, stderr Spool
}

// NewParcel stores at most limit bytes under dir, which must not exist yet.
func NewParcel(dir string, limit int64) *Parcel {
	return &Parcel{
		dir: dir, limit: limit,
		stdout: Spool{Path: filepath.Join(dir, "stdout")},
		stderr: Spool{Path: filepath.Join(dir, "stderr")},
	}
}

// Size is the bytes stored so far.
func (p *Parcel) Size() int64 { return p.size }

// Take stores a message that has a File or Data.
func (p *Parcel) Take(message Message, data []byte) error {
	if message.File != nil {
		if err := p.begin(*message.File); err != nil {
			return err
		}
	}
	if len(data) == 0 {
		return nil
	}
	if p.current == nil {
		return fmt.Errorf("%w: data outside any file", ErrMalformed)
	}
	if p.size += int64(len(data)); p.size > p.limit {
		return &gridlet.LimitError{Limit: humanize.IBytes(uint64(p.limit))}
	}
	if p.open != nil {
		file := &p.files[len(p.files)-1]
		file.Size += int64(len(data))
		file.Sum = crc32.Update(file.Sum, SumTable(), data)
	}
	_, err := p.current.Write(data)
	return err
}

func (p *Parcel) begin(file File) (err error) {
	if err := p.endFile(); err != nil {
		return err
	}
	switch file.Stream {
	case Stdout:
		p.current = &p.stdout
		return nil
	case Stderr:
		p.current = &p.stderr
		return nil
	}
	if err := p.claim(file.Name, file.Mode.IsDir()); err != nil {
		return err
	}
	if p.root == nil {
		if err := os.MkdirAll(p.filesDir(), 0o755); err != nil {
			return err
		}
		if p.root, err = os.OpenRoot(p.filesDir()); err != nil {
			return err
		}
	}
	kind := file.Mode.Type()
	if kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink {
		kind = fs.ModeIrregular
	}
	if kind == fs.ModeIrregular && file.Mode.IsDir() {
		return fmt.Errorf("%w: %q is both a folder and something else", ErrMalformed, file.Name)
	}
	p.files = append(p.files, gridlet.File{Name: file.Name, Mode: kind | file.Mode.Perm(), ModTime: file.ModTime})
	if file.Mode.IsDir() {
		return p.root.MkdirAll(file.Name, 0o755)
	}
	if parent := path.Dir(file.Name); parent != "." {
		if err := p.root.MkdirAll(parent, 0o755); err != nil {
			return err
		}
	}
	// The owner's read bit is always set, or a result could make itself impossible to merge.
	mode := cmp.Or(file.Mode.Perm(), 0o644) | 0o400
	if p.open, err = p.root.OpenFile(file.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return err
	}
	p.current = p.open
	return p.open.Chmod(mode)
}

// claim checks a name against the earlier ones, so that whatever fails after it is this machine's fault.
func (p *Parcel) claim(name string, folder bool) error {
	if !LocalName(name) {
		return fmt.Errorf("%w: the name %q is not inside its folder", ErrMalformed, name)
	}
	if p.folders == nil {
		p.folders = map[string]bool{}
	}
	for at, isFolder := name, folder; at != "."; at, isFolder = path.Dir(at), true {
		if wasFolder, seen := p.folders[at]; seen && (!wasFolder || !isFolder) {
			return fmt.Errorf("%w: the name %q comes twice", ErrMalformed, at)
		}
		p.folders[at] = isFolder
	}
	if max(len(p.folders), len(p.files)) > MaxFiles {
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

func (p *Parcel) endFile() error {
	open := p.open
	p.open, p.current = nil, nil
	if open == nil {
		return nil
	}
	if err := open.Close(); err != nil {
		return err
	}
	if file := p.files[len(p.files)-1]; !file.ModTime.IsZero() {
		return p.root.Chtimes(file.Name, file.ModTime, file.ModTime)
	}
	return nil
}

func (p *Parcel) filesDir() string { return filepath.Join(p.dir, "files") }

// Close returns what arrived. The result's Dir exists only if it has Files.
func (p *Parcel) Close() (gridlet.Result, error) {
	fileErr := p.endFile()
	if p.root != nil {
		p.root.Close()
	}
	stdout, stdoutErr := p.stdout.Close()
	stderr, stderrErr := p.stderr.Close()
	slices.SortFunc(p.files, func(a, b gridlet.File) int { return strings.Compare(a.Name, b.Name) })
	result := gridlet.Result{Dir: p.filesDir(), Files: p.files, Stdout: stdout, Stderr: stderr}
	return result, errors.Join(fileErr, stdoutErr, stderrErr)
}

// Discard removes whatever is left of the parcel on disk.
func (p *Parcel) Discard() {
	if result, _ := p.Close(); p.root != nil || result.Stdout.Path != "" || result.Stderr.Path != "" {
		_ = os.RemoveAll(p.dir) // Its parent is swept when the lease or the job ends.
	}
}
