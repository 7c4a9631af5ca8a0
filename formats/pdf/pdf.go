// Package pdf takes pages out of PDF files and joins such files, through pdfcpu.
package pdf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/pdfcpu/pdfcpu/pkg/api"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu/model"
)

// Document is a PDF file, held in memory. It is safe for concurrent use.
type Document struct {
	file *os.File
	size int64

	mutex   sync.Mutex
	content *model.Context
}

// configuration keeps pdfcpu away from the network and from its folder of settings.
func configuration() *model.Configuration {
	c := model.NewStatelessConfiguration()
	c.Offline = true
	c.CreateBookmarks = false
	c.PreserveInfoDict = true
	return c
}

// recoverError turns a panic into an error: pieces come from other machines, and the agent must outlive them.
func recoverError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the PDF is damaged: %v", cause)
	}
}

// Open reads and checks a file.
func Open(ctx context.Context, path string) (*Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d := &Document{file: file}
	if err := d.read(ctx); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("can't read %q as PDF: %w", path, err)
	}
	return d, nil
}

func (d *Document) read(ctx context.Context) (err error) {
	defer recoverError(&err)
	info, err := d.file.Stat()
	if err != nil {
		return err
	}
	d.size = info.Size()
	if d.content, err = api.ReadAndValidate(ctx, d.file, configuration()); err != nil {
		return err
	}
	if d.content.Encrypt != nil {
		return errors.New("it is encrypted, and its pieces would not be")
	}
	return nil
}

// Units is the number of pages.
func (d *Document) Units() int { return d.content.PageCount }

// Size is about how many bytes the pages from up to to take.
func (d *Document) Size(from, to int) int64 {
	return d.size * int64(to-from) / int64(max(d.Units(), 1))
}

// Fields gives the number of pages, for expressions.
func (d *Document) Fields() map[string]any { return map[string]any{"pages": d.Units()} }

// WritePiece writes a PDF of the pages from up to to, counted from 0.
func (d *Document) WritePiece(w io.Writer, from, to int) (err error) {
	defer recoverError(&err)
	var numbers []int
	for page := from; page < to; page++ {
		numbers = append(numbers, page+1)
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	piece, err := pdfcpu.ExtractPages(context.Background(), d.content, numbers, false)
	if err != nil {
		return err
	}
	return api.WriteContext(context.Background(), piece, w)
}

// Close closes the file.
func (d *Document) Close() error { return d.file.Close() }

// Join writes one PDF with the pages of all, and the first one's title and other details.
func Join(ctx context.Context, paths []string, w io.Writer) (err error) {
	defer recoverError(&err)
	return api.Merge(ctx, "", paths, w, configuration(), false)
}
