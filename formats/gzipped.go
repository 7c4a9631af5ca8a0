package formats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"zing/descriptors"
)

// IsGzipped reports whether a file's name says that it is the compressed form of a format that has one.
func IsGzipped(format *descriptors.Format, path string) bool {
	return format.Gzip && strings.EqualFold(filepath.Ext(path), ".gz")
}

// OpenAny is Open for a file that may be gzipped. Such a file is unpacked in scratch, and its pieces are gzipped too.
func OpenAny(ctx context.Context, format *descriptors.Format, path, scratch string) (*File, error) {
	if !IsGzipped(format, path) {
		return Open(ctx, format, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	unpacked, err := Gunzip(ctx, path, scratch)
	if err != nil {
		return nil, err
	}
	file, err := Open(ctx, format, unpacked)
	if err != nil {
		return nil, errors.Join(errors.New(strings.ReplaceAll(err.Error(), unpacked, path)), os.Remove(unpacked))
	}
	file.Source = &gzipped{Source: file.Source, path: unpacked, ratio: float64(info.Size()) / float64(max(1, file.Size(0, file.Units())))}
	return file, nil
}

// Gunzip unpacks every member of a file into a new one in scratch.
func Gunzip(ctx context.Context, path, scratch string) (unpacked string, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%q is not an ordinary file, so it can't be cut or merged", path)
	}
	in, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	defer context.AfterFunc(ctx, func() { _ = in.Close() })()
	out, err := os.CreateTemp(scratch, ".zing-unpacked-")
	if err != nil {
		return "", err
	}
	reader, err := gzip.NewReader(in)
	if err == nil {
		_, err = io.Copy(out, reader)
	}
	if err = cmp.Or(err, out.Close()); err != nil {
		return "", errors.Join(fmt.Errorf("can't unpack %q: %w", path, err), os.Remove(out.Name()))
	}
	return out.Name(), nil
}

// Gzip compresses what write makes, at a level that keeps up with a disk.
func Gzip(w io.Writer, write func(io.Writer) error) error {
	packed, err := gzip.NewWriterLevel(w, 4)
	if err != nil {
		return err
	}
	return cmp.Or(write(packed), packed.Close())
}

// gzipped is the Source for an unpacked copy, which it owns.
type gzipped struct {
	Source
	path  string
	ratio float64
}

func (g *gzipped) Size(from, to int) int64 { return int64(float64(g.Source.Size(from, to)) * g.ratio) }

func (g *gzipped) WritePiece(w io.Writer, from, to int) error {
	return Gzip(w, func(w io.Writer) error { return g.Source.WritePiece(w, from, to) })
}

func (g *gzipped) Close() error { return errors.Join(g.Source.Close(), os.RemoveAll(g.path)) }

// MergeAny is Merge for pieces that may be gzipped, and with compress for an output that is. It works in scratch.
func MergeAny(ctx context.Context, format *descriptors.Format, pieces []string, out *os.File, compress bool, scratch string) (err error) {
	plain, names := make([]string, len(pieces)), []string{}
	for i, piece := range pieces {
		if plain[i] = piece; IsGzipped(format, piece) {
			if plain[i], err = Gunzip(ctx, piece, scratch); err != nil {
				return err
			}
			defer os.Remove(plain[i])
			names = append(names, plain[i], piece)
		}
	}
	merged := out
	if compress {
		if merged, err = os.CreateTemp(scratch, ".zing-merged-"); err != nil {
			return err
		}
		defer os.Remove(merged.Name())
		defer merged.Close()
	}
	if err := Merge(ctx, format, plain, merged); err != nil {
		return errors.New(strings.NewReplacer(names...).Replace(err.Error()))
	}
	if !compress {
		return nil
	}
	defer context.AfterFunc(ctx, func() { _ = merged.Close() })()
	return Gzip(out, func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(merged, 0, 1<<62))
		return err
	})
}
