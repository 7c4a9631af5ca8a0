package aggregate

import (
	"context"
	"fmt"
	"io"
	"os"

	"zing/formats/splice"
)

// compressed makes one compressed stream of the pieces' own.
type compressed struct {
	joiner splice.Joiner
}

func (compressed) arrive(context.Context, Piece) error { return nil }

func (c compressed) take(_ context.Context, piece Piece) error {
	file, err := os.Open(piece.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := c.joiner.Append(file); err != nil {
		return fmt.Errorf("can't merge units %d up to %d: %w", piece.From, piece.To, err)
	}
	return nil
}

func (c compressed) finish(context.Context) error { return c.joiner.Finish() }

func (compressed) close() {}

// checkMagic looks only at a piece's start. The merge checks the rest, and reading it twice would double the cost.
func checkMagic(piece Piece, kind, magic string) error {
	file, err := os.Open(piece.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(magic))))
	if err == nil && string(start) != magic {
		return fmt.Errorf("the piece is not %s data", kind)
	}
	return err
}
