package execute

import (
	"errors"
	"fmt"
	"io/fs"

	"zing/agent/store"
	"zing/gridlet"
	"zing/gridlet/outputs"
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
	// Merged marks one whose changes have reached the user's files.
	Merged bool `cbor:",omitempty"`
	// Partial marks the output so far of an attempt that had not ended.
	Partial bool `cbor:",omitempty"`
}

func (p *piece) changesFiles() bool { return len(p.Result.Files)+len(p.Result.Removed) > 0 }

// basis is what a job's stored pieces depend on.
type basis struct {
	// Sources sums up the input files, Program the app, and Plan the app and the way in which it was cut.
	Sources, Plan string
	Program       string `cbor:",omitempty"`
	// Changing is set before the user's files are touched in a way that must not happen twice.
	Changing bool
}

func newBasis(outline gridlet.Outline, fingerprint string) basis {
	return basis{Sources: outputs.StampFiles(outline.Sources), Program: fingerprint, Plan: fmt.Sprint(fingerprint, outline.Unit, outline.Units)}
}

// Checkpoints holds what every job needs in order to go on after a restart.
type Checkpoints struct {
	bases  store.Table[basis]
	pieces store.Table[piece]
}

// NewCheckpoints names the tables.
func NewCheckpoints(db *store.DB) Checkpoints {
	return Checkpoints{bases: store.NewTable[basis](db, "job-bases"), pieces: store.NewTable[piece](db, "job-pieces")}
}

// Open returns a job's checkpoint. persist, if set, stores the job itself, which a small one is spared until it has pieces.
func (c Checkpoints) Open(job string, persist func() error) (*Checkpoint, error) {
	checkpoint := &Checkpoint{tables: c, job: job, persist: persist}
	earlier, found, err := c.bases.Get(job)
	if found {
		checkpoint.basis = &earlier
	}
	return checkpoint, err
}

// HasPieces reports whether a job, or a step of it, has finished any.
func (c Checkpoints) HasPieces(job string) bool {
	found := errors.New("found")
	return errors.Is(c.pieces.Each(job, func(_ string, p piece) error {
		if p.Partial {
			return nil
		}
		return found
	}), found)
}

// Drop removes a job's checkpoint, and those of its steps, whose ids start with its own.
func (c Checkpoints) Drop(job string) error {
	return errors.Join(c.pieces.DeleteAll(job), c.bases.DeleteAll(job))
}

// Checkpoint is the stored pieces of one job.
type Checkpoint struct {
	tables  Checkpoints
	job     string
	persist func() error
	// basis is that of an earlier run, if there was one.
	basis *basis
	saved bool
	// disabled means that nothing is stored.
	disabled bool
}

// Disable is for a job that could not be resumed anyway.
func (c *Checkpoint) Disable() { c.disabled = true }

// Resumed reports whether an earlier run left anything.
func (c *Checkpoint) Resumed() bool { return c.basis != nil }

// Saved reports whether this run has stored anything. Ask once it has ended.
func (c *Checkpoint) Saved() bool { return c.saved }

// Changing reports whether an earlier run stopped while it was changing the user's files.
func (c *Checkpoint) Changing() bool { return c.basis != nil && c.basis.Changing }

// MarkChanging comes before a change that must not be made twice.
func (c *Checkpoint) MarkChanging() error {
	if c.disabled {
		return nil
	}
	return c.tables.bases.Put(c.job, basis{Changing: true})
}

// Reset forgets the earlier run.
func (c *Checkpoint) Reset() error {
	c.basis = nil
	return c.tables.pieces.DeleteAll(c.job + "/")
}

// save stores the basis first, so that a stored job always has one to compare its pieces with.
func (c *Checkpoint) save(b basis) error {
	if c.disabled {
		return nil
	}
	c.saved = true
	if err := c.tables.bases.Put(c.job, b); err != nil || c.persist == nil {
		return err
	}
	return c.persist()
}

func (c *Checkpoint) key(p piece) string {
	key := fmt.Sprintf("%s/%012d", c.job, p.Span.From)
	if p.Partial {
		key += "-partial"
	}
	return key
}

func (c *Checkpoint) put(pieces []piece) error {
	if len(pieces) == 0 || c.disabled {
		return nil
	}
	records := make(map[string]piece, len(pieces))
	for _, p := range pieces {
		records[c.key(p)] = p
	}
	return c.tables.pieces.PutAll(records)
}

func (c *Checkpoint) remove(p piece) error { return c.tables.pieces.Delete(c.key(p)) }

// pieces returns the stored pieces that keep accepts, in order and with the partial ones apart, and forgets the others.
func (c *Checkpoint) pieces(keep func(*piece) bool) (kept, partials []piece, err error) {
	var stored []piece
	err = c.tables.pieces.Each(c.job+"/", func(_ string, p piece) error {
		stored = append(stored, p)
		return nil
	})
	end := 0
	for _, p := range stored {
		switch {
		case p.Span.From < end || !keep(&p):
			err = errors.Join(err, c.remove(p))
		case p.Partial:
			partials = append(partials, p)
		default:
			kept, end = append(kept, p), p.Span.To
		}
	}
	return kept, partials, err
}

// intact rereads a result. Its files are not synced as they arrive, so a power cut may have torn one.
func intact(result gridlet.Result) bool {
	return eachFile(&result, func(path string, size *int64, sum *uint32) error {
		if !(gridlet.Output{Path: path, Size: *size, Sum: *sum}).Intact() {
			return fs.ErrInvalid
		}
		return nil
	}) == nil
}
