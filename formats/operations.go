package formats

import (
	"context"
	"io"
)

// Operation cuts and merges a format through a library, where a grammar would do it worse.
type Operation struct {
	Open func(ctx context.Context, path string) (Source, error)
	// Join writes the file that the pieces, in order, add up to.
	Join func(ctx context.Context, pieces []string, out io.Writer) error
}

// operations gives the names that a descriptor's "operation" may have.
func operations() map[string]Operation {
	return map[string]Operation{}
}
