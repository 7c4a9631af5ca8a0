package aggregate

import (
	"context"
	"fmt"
	"io"
	"os"

	"zing/descriptors"
	"zing/formats/window"
)

// bodyRule merges what lies between the pieces' headers and footers.
type bodyRule interface {
	take(ctx context.Context, body section, out io.Writer) error
	finish(ctx context.Context, out io.Writer) error
	close()
}

// section is a range of a file.
type section struct {
	path           string
	offset, length int64
}

// text keeps one header and one footer around what its bodyRule makes.
type text struct {
	merge descriptors.Merge
	body  bodyRule
	out   io.Writer
	// first is the first piece that isn't empty.
	first *parts
}

func (*text) arrive(context.Context, Piece) error { return nil }

func (t *text) take(ctx context.Context, piece Piece) error {
	p, err := splitMargins(t.merge, piece.Path)
	if err != nil || p == nil {
		return err
	}
	if t.first == nil {
		t.first = p
		_, err = io.WriteString(t.out, p.header)
	} else {
		err = t.first.absorb(t.merge, p)
	}
	if err == nil {
		err = t.body.take(ctx, p.body, t.out)
	}
	if err != nil {
		return fmt.Errorf("can't merge units %d up to %d: %w", piece.From, piece.To, err)
	}
	return nil
}

func (t *text) finish(ctx context.Context) error {
	if err := t.body.finish(ctx, t.out); err != nil || t.first == nil {
		return err
	}
	_, err := io.WriteString(t.out, t.first.footer.String())
	return err
}

func (t *text) close() { t.body.close() }

// concatenate copies each body as soon as its turn comes.
type concatenate struct{}

func (concatenate) take(_ context.Context, body section, out io.Writer) error {
	file, err := os.Open(body.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return window.CopyRange(out, file, body.offset, body.length)
}

func (concatenate) finish(context.Context, io.Writer) error { return nil }

func (concatenate) close() {}
