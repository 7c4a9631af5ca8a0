package outputs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fxamacker/cbor/v2"
)

// journal is a folder of entries, one for each thing that a kill would leave among the user's files.
// An entry is written before that thing is made, and removed after it. The empty journal notes nothing.
type journal string

const entryPrefix = "journal-"

// entry has one of its fields set.
type entry struct {
	Staging string  `cbor:",omitempty"`
	Backup  *backup `cbor:",omitempty"`
	Shelf   *Shelf  `cbor:",omitempty"`
}

func (j journal) file(key string) string {
	return filepath.Join(string(j), fmt.Sprintf("%s%.12x", entryPrefix, sha256.Sum256([]byte(key))))
}

func (j journal) add(key string, e entry) error {
	if j == "" {
		return nil
	}
	data, err := cbor.Marshal(e)
	if err == nil {
		err = os.MkdirAll(string(j), 0o700)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(j.file(key), data, 0o600)
}

func (j journal) remove(key string) {
	if j != "" {
		_ = os.Remove(j.file(key)) // An entry whose subject is gone does nothing.
	}
}

// Recover undoes what a killed process left, by the journal in a folder: it removes staging folders
// and unfinished outputs, and restores protected files. The folder must no longer be in use.
func Recover(folder string) error {
	files, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), entryPrefix) {
			err = errors.Join(err, recoverEntry(filepath.Join(folder, file.Name())))
		}
	}
	return err
}

func recoverEntry(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	decoder, err := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	var e entry
	switch {
	case err != nil, decoder.Unmarshal(data, &e) != nil: // It was cut short, so its subject was never made.
	case e.Backup != nil:
		err = e.Backup.recover(Stat(path).Modified)
	case e.Shelf != nil:
		err = e.Shelf.Restore(!e.Shelf.Resumable)
	case strings.HasPrefix(filepath.Base(e.Staging), stagingPrefix):
		err = os.RemoveAll(e.Staging)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}
