package each

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fxamacker/cbor/v2"

	"zing/gridlet/outputs"
)

// history records on disk what became of donors' results, so that no restart applies one twice.
type history struct {
	// path is empty for a job that is never restarted.
	path string
	file *os.File
	// earlier holds the last record of each task from before the restart.
	earlier map[int]record
}

// record is written before a task's files are touched, with Before, and again without it once they all are in place.
type record struct {
	Task   int
	Before outputs.Seen `cbor:",omitempty"`
	// Refused means that its files were left out, and Notes are what the user was told.
	Refused bool `cbor:",omitempty"`
	Notes   List `cbor:",omitempty"`
}

// load reads the records, and cuts off one that a kill left unfinished.
func (h *history) load() error {
	h.earlier = map[int]record{}
	file, err := os.Open(h.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	mode, err := cbor.DecOptions{MaxMapPairs: 1 << 20, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	if err != nil {
		return err
	}
	for decoder := mode.NewDecoder(bufio.NewReader(file)); ; {
		var r record
		if whole := decoder.NumBytesRead(); decoder.Decode(&r) != nil {
			return os.Truncate(h.path, int64(whole))
		}
		h.earlier[r.Task] = r
	}
}

func (h *history) add(r record, durable bool) (err error) {
	if h.path == "" {
		return nil
	}
	if h.file == nil {
		if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
			return err
		}
		if h.file, err = os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return err
		}
	}
	if err := cbor.NewEncoder(h.file).Encode(r); err != nil || !durable {
		return err
	}
	return h.file.Sync()
}
