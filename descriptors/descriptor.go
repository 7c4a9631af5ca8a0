// Package descriptors holds the model of app and format descriptors, reads it from
// YAML and XML, and keeps the library of shipped and user-written descriptors.
//
// The model is plain structs. A field's tags say how it is read:
//
//	yaml:"key"            its key in YAML, and its element or attribute in XML
//	yaml:"key,required"   it must be given
//	yaml:"key,shorthand"  text or a list in place of the whole struct sets this field
//	yaml:",inline"        the keys of this struct sit among those of its parent
//	enum:"a,b"            the values allowed, for text or a list of it
//	doc:"…"               its description in the JSON Schema
//
// Any type may have Validate() error, which runs once its value is read, and
// UnmarshalText, which reads it from text. Their errors get the file and line.
package descriptors

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"zing/descriptors/expression"
)

//go:generate go test -run TestSchemaIsCurrent -update

// Version is the version of the descriptor language that this build reads.
const Version = 1

// Limits on one descriptor file.
const (
	maxFileSize = 1 << 20
	maxDepth    = 64
	maxNodes    = 100_000
)

// The expression language's types, under the names that the model uses.
type (
	// Expr is an expression.
	Expr = expression.Expr
	// Template is text with {expression} holes.
	Template = expression.Template
	// Regex is a regular expression.
	Regex = expression.Regex
	// Scope gives an expression's names their values.
	Scope = expression.Scope
)

// Named is a mapping that keeps the order in which it was written.
type Named[T any] []Entry[T]

// Entry is one key of a Named, with its value.
type Entry[T any] struct {
	Name  string
	Value T
}

// Get returns the value of the given name.
func (n Named[T]) Get(name string) (value T, ok bool) {
	for _, entry := range n {
		if entry.Name == name {
			return entry.Value, true
		}
	}
	return value, false
}

// Keys lists the names in order.
func (n Named[T]) Keys() []string {
	keys := make([]string, len(n))
	for i, entry := range n {
		keys[i] = entry.Name
	}
	return keys
}

func (Named[T]) named() {}

// Descriptor is the content of one file.
type Descriptor struct {
	Version  int     `yaml:"version,required" doc:"The version of the descriptor language: 1."`
	Override bool    `yaml:"override" doc:"Use this descriptor in place of a shipped one with the same name, program or extension."`
	About    *About  `yaml:"about" doc:"Its author, licence and version. A descriptor needs them to be shared."`
	App      *App    `yaml:"app" doc:"How to run an application in pieces."`
	Format   *Format `yaml:"format" doc:"How to cut and merge a kind of file."`
}

// Validate checks that the file describes exactly one thing.
func (d *Descriptor) Validate() error {
	if (d.App == nil) == (d.Format == nil) {
		return errors.New(`a descriptor holds either "app" or "format"`)
	}
	name := cmp.Or(d.App, &App{}).Name + cmp.Or(d.Format, &Format{}).Name
	return checkName(name)
}

// checkName refuses a name that would not be safe in a file's name, on a terminal or in a peer's offer.
func checkName(name string) error {
	if !Regex(`[A-Za-z0-9][\w.+-]*`).Whole().Compiled().MatchString(name) || len(name) > 64 {
		return fmt.Errorf("%.80q can't be a descriptor's name; use up to 64 letters, digits and . _ + -", name)
	}
	return nil
}

// Error is a fault in a descriptor.
type Error struct {
	File string
	// Line counts from 1. It is 0 for a fault of the whole file.
	Line  int
	Cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Cause)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

func errorAt(line int, format string, args ...any) error {
	return &Error{Line: line, Cause: fmt.Errorf(format, args...)}
}

func fromTree(file string, root *node) (*Descriptor, error) {
	var descriptor Descriptor
	err := checkVersion(root)
	if err == nil {
		err = decode(root, reflect.ValueOf(&descriptor).Elem(), field{key: "descriptor"})
	}
	if err != nil {
		return nil, inFile(file, err)
	}
	return &descriptor, nil
}

func inFile(file string, err error) error {
	if located, ok := errors.AsType[*Error](err); ok {
		return &Error{File: file, Line: located.Line, Cause: located.Cause}
	}
	return &Error{File: file, Cause: err}
}

// checkVersion comes before all else, because a newer descriptor will have unknown keys.
func checkVersion(root *node) error {
	if version := root.child("version"); version != nil && version.text != fmt.Sprint(Version) {
		return errorAt(version.line, "this Zing reads descriptors of version %d, not %.20q; correct the version or update Zing", Version, version.text)
	}
	return nil
}

// readerFor returns nil for a file that is no descriptor.
func readerFor(file string) func([]byte) (*node, error) {
	switch strings.ToLower(filepath.Ext(file)) {
	case ".yaml", ".yml":
		return readYAML
	case ".xml":
		return readXML
	}
	return nil
}

func parseTree(file string, data []byte) (*node, error) {
	read := readerFor(file)
	if read == nil {
		return nil, errors.New("a descriptor's name ends in .yaml, .yml or .xml")
	}
	text, err := plainText("descriptor", data)
	if err != nil {
		return nil, err
	}
	return read(text)
}

// plainText is a file's content as UTF-8, with no byte order mark and one kind of line end.
func plainText(what string, data []byte) ([]byte, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("a %s may have at most %d bytes", what, maxFileSize)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), err
}
