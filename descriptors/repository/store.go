// Package repository keeps the descriptors that are on offer to a user, and installs them.
//
// An installed descriptor is an ordinary file in the user's folder, with a pin that records its
// origin and its hash. A file with no pin, or one that no longer matches its pin, is the user's
// own work and is never overwritten or removed.
package repository

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/sys/atomicwriter"

	"zing/descriptors"
)

// formatVersion is that of the index and of the copies beside it.
const formatVersion = 1

// File is a descriptor as its origin has it.
type File struct {
	Path string `json:"path"`
	Data []byte `json:"data"`
	// Scripts are the files beside it that it names.
	Scripts descriptors.Named[[]byte] `json:"scripts,omitempty"`
}

// Origin is a repository, or one signed publication of a member of a circle.
type Origin struct {
	// Name is the repository's, or the published descriptor's.
	Name     string `json:"name"`
	Location string `json:"location,omitempty"`
	Commit   string `json:"commit,omitempty"`

	// Signer is the id of the machine that published it, and CID names the signed publication.
	Signer  string              `json:"signer,omitempty"`
	CID     string              `json:"cid,omitempty"`
	Hash    string              `json:"hash,omitempty"`
	Version descriptors.Release `json:"version,omitempty"`
	// WantedBy is the id of a machine whose job needs it.
	WantedBy string `json:"wanted_by,omitempty"`
	Declined bool   `json:"declined,omitempty"`
}

func (o Origin) isSigned() bool { return o.Signer != "" }

func (o Origin) key() string {
	if o.Signer == "" {
		return o.Name
	}
	return o.Signer + "/" + o.Name
}

// pin records one install.
type pin struct {
	// File is its name in the user's folder.
	File    string              `json:"file"`
	Origin  string              `json:"origin"`
	Hash    string              `json:"hash"`
	Version descriptors.Release `json:"version"`
}

type index struct {
	Version int      `json:"version"`
	Origins []Origin `json:"origins"`
	Pins    []pin    `json:"pins"`
	// Signers are the ids of the trusted machines.
	Signers []string `json:"trusted"`
}

// content is the local copy of an origin.
type content struct {
	Files []File `json:"files"`
	// Signed is a publication's signed envelope.
	Signed []byte `json:"signed,omitempty"`
}

// Store is one user's origins and pins. It holds nothing in memory, and is safe for concurrent use.
type Store struct {
	// Dir is a folder of the Store's own, and Descriptors the one that Library reads.
	Dir, Descriptors string
	Library          *descriptors.Library
	// NameOf gives a machine's name for its id.
	NameOf func(id string) string

	mutex sync.Mutex
}

// transaction is the index, for the length of one call.
type transaction struct {
	*Store
	index
}

// transact runs one call on the index as it is on disk.
func transact[T any](s *Store, call func(*transaction) (T, error)) (result T, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	tx := &transaction{Store: s, index: index{Version: formatVersion}}
	err = readJSON(tx.indexFile(), &tx.index)
	switch {
	case tx.Version != formatVersion:
		return result, fmt.Errorf("%s has format version %d, and this Zing reads version %d; update Zing", tx.indexFile(), tx.Version, formatVersion)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return result, fmt.Errorf("%w; repair or remove it, and the installed descriptors stay as your own", err)
	}
	return call(tx)
}

// change is transact for a call that alters the index.
func (s *Store) change(call func(*transaction) error) error {
	_, err := transact(s, func(tx *transaction) (struct{}, error) {
		if err := call(tx); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, tx.save()
	})
	return err
}

func (tx *transaction) indexFile() string { return filepath.Join(tx.Dir, "index.json") }

func (tx *transaction) save() error { return writeJSON(tx.indexFile(), tx.index) }

func (tx *transaction) contentFile(o Origin) string {
	return filepath.Join(tx.Dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(o.key()))))
}

func (tx *transaction) content(o Origin) (held content, err error) {
	err = readJSON(tx.contentFile(o), &held)
	return held, err
}

func (tx *transaction) origin(key string) *Origin {
	if i := slices.IndexFunc(tx.Origins, func(o Origin) bool { return o.key() == key }); i >= 0 {
		return &tx.Origins[i]
	}
	return nil
}

// put stores an origin's content before the index refers to it.
func (tx *transaction) put(o Origin, held content) error {
	if err := writeJSON(tx.contentFile(o), held); err != nil {
		return err
	}
	if old := tx.origin(o.key()); old != nil {
		*old = o
	} else {
		tx.Origins = append(tx.Origins, o)
	}
	return nil
}

// label is what the user calls the origin with that key.
func (tx *transaction) label(key string) string {
	if signer, _, signed := strings.Cut(key, "/"); signed {
		return tx.NameOf(signer)
	}
	return key
}

func readJSON[T any](file string, into *T) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", file, err)
	}
	return nil
}

func writeJSON[T any](file string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(file, append(data, '\n'))
}

func writeFile(file string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(file, data, 0o600)
}

// Repositories lists those that were added.
func (s *Store) Repositories() ([]Origin, error) {
	return transact(s, func(tx *transaction) ([]Origin, error) {
		return tx.origins(func(o Origin) bool { return !o.isSigned() }), nil
	})
}

// Keep adds a repository with its files, or replaces those of one that is known. It installs nothing.
func (s *Store) Keep(o Origin, files []File) error {
	if !descriptors.Regex(`[\pL\pN][\pL\pN_.+-]{0,63}`).Whole().Compiled().MatchString(o.Name) {
		return fmt.Errorf("%.80q can't be a repository's name; give one of letters, digits and . _ + - with --name", o.Name)
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.source().Kind() == "" && !f.looksLikeDescriptor() })
	return s.change(func(tx *transaction) error {
		switch old := tx.origin(o.key()); {
		case old != nil && Redact(old.Location) != Redact(o.Location):
			return fmt.Errorf("the repository at %s is already called %s; give this one another name with --name", Redact(old.Location), o.Name)
		case old == nil && len(files) == 0:
			return fmt.Errorf("%s holds no descriptors", Redact(o.Location))
		}
		return tx.put(o, content{Files: files})
	})
}

func (f File) source() *descriptors.Source {
	return descriptors.NewSource(f.Path, f.Data).WithScripts(descriptors.ScriptsFrom(f.Scripts))
}

func fileOf(path string, source *descriptors.Source) File {
	return File{Path: path, Data: source.Data(), Scripts: source.Scripts()}
}

// looksLikeDescriptor tells a descriptor too broken to parse from a repository's other YAML and XML.
func (f File) looksLikeDescriptor() bool {
	return descriptors.Regex(`(?m)^(app|format):|<descriptor\b`).Compiled().Match(f.Data)
}

// Forget removes a repository. What was installed from it stays, as the user's own.
func (s *Store) Forget(name string) error {
	return s.change(func(tx *transaction) error {
		o := tx.origin(name)
		if o == nil || o.Signer != "" {
			return fmt.Errorf("no repository is called %q; `zing descriptors repositories` lists them", name)
		}
		if err := os.Remove(tx.contentFile(*o)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		tx.Origins = slices.DeleteFunc(tx.Origins, func(o Origin) bool { return o.key() == name })
		tx.Pins = slices.DeleteFunc(tx.Pins, func(p pin) bool { return p.Origin == name })
		return nil
	})
}

// Sources says where each installed descriptor came from, by its hash.
func (s *Store) Sources() (map[string]Origin, error) {
	return transact(s, func(tx *transaction) (map[string]Origin, error) {
		origins := map[string]Origin{}
		for _, p := range tx.Pins {
			if o := tx.origin(p.Origin); o != nil {
				origins[p.Hash] = *o
			}
		}
		return origins, nil
	})
}
