package formats

import (
	"context"
	"fmt"
	"io"
	"os"

	"zing/formats/pdf"
	"zing/formats/raster"
	"zing/formats/tiff"
)

// Operation cuts and merges a format through a library, where a grammar would do it worse.
type Operation struct {
	Open func(ctx context.Context, path string) (Source, error)
	// Join writes the file that the pieces, in order, add up to.
	Join func(ctx context.Context, pieces []string, out io.Writer) error
}

// operations gives the names that a descriptor's "operation" may have.
func operations() map[string]Operation {
	return map[string]Operation{
		"raster": {opener(func(_ context.Context, path string) (*raster.Image, error) { return raster.Open(path) }), raster.Join},
		"tiff":   {opener(func(_ context.Context, path string) (*tiff.Document, error) { return tiff.Open(path) }), tiff.Join},
		"pdf":    {opener(pdf.Open), pdf.Join},
	}
}

// opener refuses a pipe, since opening one would wait for its writer.
func opener[S Source](open func(context.Context, string) (S, error)) func(context.Context, string) (Source, error) {
	return func(ctx context.Context, path string) (Source, error) {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%q is not an ordinary file, so it can't be cut or merged", path)
		}
		return open(ctx, path)
	}
}
