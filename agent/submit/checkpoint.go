package submit

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"zing/agent/api"
	"zing/agent/lease"
	"zing/agent/store"
	"zing/gridlet"
)

// piece is an accepted result.
type piece struct {
	Span   gridlet.Span
	Result gridlet.Result
	// Failed marks the last try of a task that never succeeded.
	Failed bool
	// Fallback marks the work of the cheaper command, and Slots is how much of its machine it took.
	Fallback bool    `cbor:",omitempty"`
	Slots    float64 `cbor:",omitempty"`
}

// basis is what a job's stored pieces depend on.
type basis struct {
	// Sources sums up the input files, and Plan the app and the way in which it was cut.
	Sources, Plan string
	// Changing is set before the user's files are touched in a way that must not happen twice.
	Changing bool
}

// checkpoints is all that a job needs in order to go on after a restart.
type checkpoints struct {
	bases  store.Table[basis]
	pieces store.Table[piece]
	values store.Table[api.Values]
}

func newCheckpoints(db *store.DB) checkpoints {
	return checkpoints{
		bases:  store.NewTable[basis](db, "job-bases"),
		pieces: store.NewTable[piece](db, "job-pieces"),
		values: store.NewTable[api.Values](db, "job-values"),
	}
}

func keyAt(job string, position int) string { return fmt.Sprintf("%s/%012d", job, position) }

func (c checkpoints) addPieces(job string, pieces []piece) error {
	records := make(map[string]piece, len(pieces))
	for _, p := range pieces {
		records[keyAt(job, p.Span.From)] = p
	}
	return c.pieces.PutAll(records)
}

// wholePieces returns the stored pieces whose files are still as they arrived, and forgets the others.
func (c checkpoints) wholePieces(job string, keep func(piece) bool) ([]piece, error) {
	var stored, whole []piece
	err := c.pieces.Each(job+"/", func(_ string, p piece) error {
		stored = append(stored, p)
		return nil
	})
	end := 0
	for _, p := range stored {
		if p.Span.From >= end && keep(p) && intact(p.Result) {
			whole, end = append(whole, p), p.Span.To
		} else {
			err = errors.Join(err, c.pieces.Delete(keyAt(job, p.Span.From)))
		}
	}
	return whole, err
}

func (c checkpoints) addValues(job string, values api.Values) error {
	return c.values.Put(keyAt(job, values.Offset), values)
}

// valuesAt returns the batch that starts at offset, if it has come.
func (c checkpoints) valuesAt(job string, offset int) (api.Values, bool, error) {
	return c.values.Get(keyAt(job, offset))
}

// drop takes a flow's steps with it, whose ids start with the flow's.
func (c checkpoints) drop(job string) error {
	return errors.Join(c.pieces.DeleteAll(job), c.values.DeleteAll(job), c.bases.DeleteAll(job))
}

// intact rereads a result. Its files are not synced as they arrive, so a power cut may have torn one.
func intact(result gridlet.Result) bool {
	for _, stream := range []gridlet.Output{result.Stdout, result.Stderr} {
		if stream.Path != "" && !hasSum(stream.Path, stream.Size, stream.Sum) {
			return false
		}
	}
	return !slices.ContainsFunc(result.Files, func(file gridlet.File) bool {
		return !file.Mode.IsDir() && !hasSum(filepath.Join(result.Dir, file.Name), file.Size, file.Sum)
	})
}

func hasSum(path string, size int64, sum uint32) bool {
	hash := crc32.New(lease.SumTable())
	read, err := gridlet.Output{Path: path}.WriteTo(hash)
	return err == nil && read == size && hash.Sum32() == sum
}

// stamp changes whenever one of the files does.
func stamp(paths []string) string {
	hash := sha256.New()
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintf(hash, "%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
