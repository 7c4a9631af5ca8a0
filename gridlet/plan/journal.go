package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// placement is written down before an output is placed, so that no crash leaves one unrecorded.
// Its paths are bytes, since JSON would alter a name that isn't UTF-8.
type placement struct {
	Output []byte
	// Before is what was there. The placement has happened once that has changed.
	Before outputs.Stamp
	// Piece is the stored file that the output was last merged from.
	Piece []byte
	// Word, if set, is the argument that the command no longer needs, and Input the file that it names.
	Word, Input []byte
	// Last means that no other such argument is left.
	Last bool
}

func (p placement) happened() bool {
	return outputs.Lstat(string(p.Output)) != p.Before || p.Input != nil && !outputs.Lstat(string(p.Input)).Exists()
}

// journal holds a job's latest placement for each output. With no file, it lasts as long as the process.
type journal struct {
	file       string
	placements map[string]placement
}

func openJournal(site gridlet.Site) *journal {
	j := &journal{placements: map[string]placement{}}
	if site.StateDir == "" {
		return j
	}
	j.file = filepath.Join(site.StateDir, "placed.jsonl")
	data, _ := os.ReadFile(j.file) // A new job has none.
	for line := range bytes.Lines(data) {
		// A line that a crash cut short was never acted on.
		if p := (placement{}); json.Unmarshal(line, &p) == nil {
			j.placements[string(p.Output)] = p
		}
	}
	return j
}

// add waits for the disk if durable is set.
func (j *journal) add(batch []placement, durable bool) error {
	// The empty line ends any that was cut short.
	lines := bytes.NewBufferString("\n")
	for _, p := range batch {
		j.placements[string(p.Output)] = p
		if err := json.NewEncoder(lines).Encode(p); err != nil {
			return err
		}
	}
	if j.file == "" || len(batch) == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(j.file), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(j.file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if _, err = lines.WriteTo(file); err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// placed returns the placement by which the job made a file.
func (j *journal) placed(path string) (placement, bool) {
	p, ok := j.placements[filepath.Clean(path)]
	return p, ok && p.happened()
}

func (j *journal) remainder(argv []string) []string {
	done, last := map[string]bool{}, ""
	for _, p := range j.placements {
		if word := string(p.Word); word != "" {
			others, seen := done[word]
			done[word] = (others || !seen) && p.happened()
			if p.Last {
				last = word
			}
		}
	}
	if done[last] {
		return nil
	}
	return slices.Concat(argv[:1], slices.DeleteFunc(slices.Clone(argv[1:]), func(word string) bool { return done[word] }))
}

// Remainder is a job's command without the files that earlier runs of the job have finished, or nil if they finished all.
// A resumed job must plan and run this, or an app that works in place would be applied twice.
func Remainder(site gridlet.Site, argv []string) []string {
	if len(argv) == 0 {
		return nil
	}
	return openJournal(site).remainder(argv)
}
