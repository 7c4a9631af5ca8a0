package descriptors

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Kind says what a descriptor describes.
type Kind string

// The kinds of descriptor.
const (
	KindApp    Kind = "app"
	KindFormat Kind = "format"
)

// OverrideSuffix, before a file's extension, stands for "override: true" in a file that must stay as it is.
const OverrideSuffix = ".override"

// Source is one descriptor file. It is parsed only as far as it is asked about, and only once.
type Source struct {
	// File is the path of a user's descriptor, or the bare name of a shipped one.
	File    string
	Shipped bool
	// Load returns the descriptor, or what is wrong with it.
	Load func() (*Descriptor, error)

	data        []byte
	shippedKind Kind
	tree        func() (*node, error)
	heading     func() heading
	// scripts gives the files that it names under "scripts". It is nil until WithScripts.
	scripts func() Named[[]byte]
}

// heading is what a lookup needs. It is read leniently, so that a fault
// further down a file is reported to those who ask for that file, and to no one else.
type heading struct {
	Kind     Kind
	Name     string
	Handles  []string
	Override bool
}

// Open reads the descriptor file at path. Load reports any failure.
func Open(path string) *Source {
	data, err := readLimited(path)
	source := NewSource(path, data)
	if err != nil {
		source.Load = func() (*Descriptor, error) { return nil, err }
	}
	return source
}

func readLimited(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

// NewSource holds the content of a descriptor file, which is YAML or XML by its name's extension.
// Load reports any fault in it.
func NewSource(file string, data []byte) *Source {
	s := &Source{File: file, data: data}
	s.tree = sync.OnceValues(func() (*node, error) {
		root, err := parseTree(file, data)
		if err == nil {
			migrateTree(root)
		}
		return root, err
	})
	s.Load = sync.OnceValues(func() (*Descriptor, error) {
		root, err := s.tree()
		if err != nil {
			return nil, inFile(file, err)
		}
		// Tests vet the shipped files, so a command compiles only the expressions that it reaches.
		if s.Shipped {
			root.markVetted()
		}
		return fromTree(file, root)
	})
	s.heading = sync.OnceValue(func() heading {
		h := heading{Name: s.stem()}
		if root, err := s.tree(); err == nil {
			h.read(root)
		}
		h.Override = h.Override || strings.HasSuffix(s.stem(), OverrideSuffix)
		return h
	})
	return s
}

func (h *heading) read(root *node) {
	body, handles := root.child("app"), "programs"
	if body != nil {
		h.Kind = KindApp
	} else if body, handles = root.child("format"), "extensions"; body != nil {
		h.Kind = KindFormat
	} else {
		return
	}
	if override := root.child("override"); override != nil {
		h.Override = strings.EqualFold(strings.TrimSpace(override.text), "true")
	}
	if name := body.child("name"); name != nil {
		h.Name = name.text
	}
	list := body.child(handles)
	if list == nil {
		if h.Kind == KindApp {
			h.Handles = []string{h.Name}
		}
		return
	}
	for _, item := range list.items() {
		text := item.text
		if h.Kind == KindFormat {
			text = plainExtension(text)
		}
		h.Handles = append(h.Handles, text)
	}
}

func plainExtension(extension string) string {
	return strings.ToLower(strings.TrimPrefix(extension, "."))
}

// Kind is empty if the file is too broken to tell.
func (s *Source) Kind() Kind {
	if s.Shipped {
		return s.shippedKind
	}
	return s.heading().Kind
}

// Name is the descriptor's name or, failing that, the file's.
func (s *Source) Name() string { return s.heading().Name }

// Handles lists an app's programs, or a format's extensions in lower case without the dot.
func (s *Source) Handles() []string { return s.heading().Handles }

// Data is the file's content. It must not be changed.
func (s *Source) Data() []byte { return s.data }

// Rival returns a shipped descriptor that has the same name, program or extension, and which that is.
func (s *Source) Rival() (rival *Source, claim string) {
	own := s.heading()
	for _, claim := range append([]string{own.Name}, own.Handles...) {
		rival := findShipped(own.Kind, claim, func(h heading) bool {
			return h.Name == own.Name || slices.Contains(h.Handles, claim) && slices.Contains(own.Handles, claim)
		})
		if rival != nil {
			return rival, claim
		}
	}
	return nil, ""
}

// Hash is the SHA-256 of the file and its scripts, in hexadecimal.
func (s *Source) Hash() string {
	sum := sha256.New()
	sum.Write(s.data)
	if s.scripts != nil {
		for _, script := range s.scripts() {
			fmt.Fprintf(sum, "\x00%s %x", script.Name, sha256.Sum256(script.Value))
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func (s *Source) stem() string {
	return strings.TrimSuffix(filepath.Base(s.File), filepath.Ext(s.File))
}

func (s *Source) mentions(word string) bool { return bytes.Contains(s.data, []byte(word)) }

func (s *Source) isReplacedBy(own *Source) bool {
	return own.heading().Override && s.isNamesake(own)
}

func (s *Source) isNamesake(other *Source) bool {
	return other.Kind() == s.Kind() && other.Name() == s.Name()
}

// checkClaims refuses a user's descriptor that would take a shipped one's place unasked.
func (s *Source) checkClaims() error {
	if s.heading().Override {
		return nil
	}
	if rival, claim := s.Rival(); rival != nil {
		return &Error{File: s.File, Cause: fmt.Errorf(`%s is already described by Zing, in %s; add "override: true" beside "version" to use yours, or remove the file`, claim, rival.File)}
	}
	return nil
}
