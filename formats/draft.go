package formats

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// draft is a file that gets its name only once it is whole. It isn't synced, as
// what it is made from still exists, and waiting for the disk would double the time.
type draft struct {
	*os.File
	path string
}

func newDraft(path string) (*draft, error) {
	file, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".zing-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("can't write %q: %w", path, failure.Err)
	}
	return &draft{file, path}, err
}

func (d *draft) publish() error {
	if err := d.Close(); err != nil {
		return err
	}
	return os.Rename(d.Name(), d.path)
}

// discard does nothing to a draft that was published.
func (d *draft) discard() {
	_ = d.Close()
	_ = os.Remove(d.Name())
}
