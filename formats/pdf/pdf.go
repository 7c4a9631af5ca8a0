// Package pdf takes pages out of PDF files and joins such files, through pdfcpu.
package pdf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/pdfcpu/pdfcpu/pkg/api"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu/model"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu/types"
)

// Document is a PDF file, held in memory. It is safe for concurrent use.
type Document struct {
	file *os.File
	size int64

	mutex     sync.Mutex
	content   *model.Context
	bookmarks []pdfcpu.Bookmark
}

// configuration keeps pdfcpu away from the network and from its folder of settings.
func configuration() *model.Configuration {
	c := model.NewStatelessConfiguration()
	c.Offline = true
	c.CreateBookmarks, c.MergeBookmarkMode = true, model.MergeBookmarkModePreserve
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
	d.bookmarks, err = pdfcpu.Bookmarks(ctx, d.content)
	return err
}

// Units is the number of pages.
func (d *Document) Units() int { return d.content.PageCount }

// Size is about how many bytes the pages from up to to take.
func (d *Document) Size(from, to int) int64 {
	return d.size * int64(to-from) / int64(max(d.Units(), 1))
}

// Fields gives the number of pages, for expressions.
func (d *Document) Fields() map[string]any { return map[string]any{"pages": d.Units()} }

// WritePiece writes a PDF of the pages from up to to, counted from 0, with their bookmarks.
// The first piece gets the attachments.
func (d *Document) WritePiece(w io.Writer, from, to int) (err error) {
	defer recoverError(&err)
	var numbers []int
	for page := from; page < to; page++ {
		numbers = append(numbers, page+1)
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	ctx := context.Background()
	source := d.content
	// pdfcpu's migrateNamedDests spoils the named destinations of the document that it reads, so it gets a copy.
	if source.Names["Dests"] != nil {
		if source, err = api.ReadAndValidate(ctx, io.NewSectionReader(d.file, 0, d.size), configuration()); err != nil {
			return err
		}
	}
	piece, err := pdfcpu.ExtractPages(ctx, source, numbers, false)
	if err != nil {
		return err
	}
	piece.PageCount = len(numbers)
	if err := d.copyInfo(piece); err != nil {
		return err
	}
	if bookmarks := bookmarksOf(d.bookmarks, from, to); len(bookmarks) > 0 {
		if err := pdfcpu.AddBookmarks(ctx, piece, bookmarks, true); err != nil {
			return err
		}
	}
	if from == 0 && d.content.Names["EmbeddedFiles"] != nil {
		attachments, err := d.content.ExtractAttachments(ctx, nil)
		for _, attachment := range attachments {
			err = errors.Join(err, piece.AddAttachment(ctx, attachment, false))
		}
		if err != nil {
			return err
		}
	}
	return api.WriteContext(ctx, piece, w)
}

// copyInfo gives a piece the document's title, author and other texts.
func (d *Document) copyInfo(piece *model.Context) error {
	if d.content.Info == nil {
		return nil
	}
	info, err := d.content.DereferenceDict(*d.content.Info)
	if err != nil {
		return err
	}
	texts := types.NewDict()
	for key, value := range info {
		switch value, _ := d.content.Dereference(value); value.(type) {
		case types.StringLiteral, types.HexLiteral:
			texts[key] = value
		}
	}
	piece.Info, err = piece.IndRefForNewObject(texts)
	return err
}

// bookmarksOf picks and renumbers those of the pages from up to to. One whose parent is in another piece moves up.
// pdfcpu writes them only in the order of their pages, and none before its parent's.
func bookmarksOf(all []pdfcpu.Bookmark, from, to int) (kept []pdfcpu.Bookmark) {
	for _, bookmark := range all {
		page := bookmark.PageFrom - from
		if page < 1 || page > to-from {
			kept = append(kept, bookmarksOf(bookmark.Kids, from, to)...)
			continue
		}
		kids := bookmarksOf(bookmark.Kids, from, to)
		early := 0
		for early < len(kids) && kids[early].PageFrom < page {
			early++
		}
		bookmark.PageFrom, bookmark.Kids, bookmark.Parent = page, kids[early:], nil
		kept = append(append(kept, kids[:early]...), bookmark)
	}
	slices.SortStableFunc(kept, func(a, b pdfcpu.Bookmark) int { return a.PageFrom - b.PageFrom })
	return kept
}

// Close closes the file.
func (d *Document) Close() error { return d.file.Close() }

// Join writes one PDF with the pages, bookmarks and attachments of all, and the first one's title and other details.
func Join(ctx context.Context, paths []string, w io.Writer) (err error) {
	defer recoverError(&err)
	return api.Merge(ctx, "", paths, w, configuration(), false)
}
