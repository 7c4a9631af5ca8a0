// Package formats cuts files into valid pieces and merges pieces into one file,
// as a format descriptor says.
package formats

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/formats/grammar"
)

// Source is an open file, seen as a sequence of units. All but Close are safe for concurrent use.
type Source interface {
	Units() int
	// Size is about how many bytes the units from up to to have. It is quick.
	Size(from, to int) int64
	// WritePiece writes a valid file that holds the units from up to to.
	WritePiece(w io.Writer, from, to int) error
	// Fields gives the header's values by name, for expressions.
	Fields() map[string]any
	Close() error
}

// File is a file that can be cut.
type File struct {
	Source
	// document is nil if a library operation reads the file.
	document *grammar.Document
}

// Open reads a file's structure. An error says where the file departs from the format.
func Open(ctx context.Context, format *descriptors.Format, path string) (*File, error) {
	if format.Operation != "" {
		operation, err := operationFor(format)
		if err != nil {
			return nil, err
		}
		source, err := operation.Open(ctx, path)
		if err != nil {
			return nil, err
		}
		return &File{Source: source}, nil
	}
	g, err := grammar.Compile(format)
	if err != nil {
		return nil, err
	}
	source, err := parse(ctx, format, g, path)
	if err != nil {
		return nil, err
	}
	return &File{Source: source, document: source.Document}, nil
}

// Check reports whether a file has the structure of its format.
func Check(ctx context.Context, format *descriptors.Format, path string) error {
	file, err := Open(ctx, format, path)
	if err != nil {
		return err
	}
	return file.Close()
}

// Validate reports a fault of a descriptor itself that would otherwise show when a file is first opened.
func Validate(format *descriptors.Format) (err error) {
	if format.Operation != "" {
		_, err = operationFor(format)
	} else {
		_, err = grammar.Compile(format)
	}
	return err
}

// CanStart reports whether a piece may start at a unit. In video, only keyframes qualify.
func (f *File) CanStart(unit int) bool { return f.document == nil || f.document.CanStart(unit) }

// Fact returns a number that the descriptor keeps for each unit, or 0 if it has none of that name.
func (f *File) Fact(unit int, name string) int64 {
	if f.document == nil {
		return 0
	}
	return f.document.Fact(unit, name)
}

func operationFor(format *descriptors.Format) (Operation, error) {
	all := operations()
	operation, known := all[format.Operation]
	if !known {
		return operation, fmt.Errorf("the format %s names the unknown operation %q%s",
			format.Name, format.Operation, expression.Suggest(format.Operation, slices.Sorted(maps.Keys(all))))
	}
	return operation, nil
}

// parsed is the Source for a format with a grammar.
type parsed struct {
	*grammar.Document
	io.Closer
}

func parse(ctx context.Context, format *descriptors.Format, g *grammar.Grammar, path string) (*parsed, error) {
	// Opening a pipe would wait for its writer.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not an ordinary file, so it can't be cut or merged", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	document, err := g.Read(ctx, file, info.Size())
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("can't read %q as %s: %w", path, format.Name, err)
	}
	return &parsed{document, file}, nil
}
