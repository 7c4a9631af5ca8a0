package raster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
)

// Same returns nil if two images of one format have the same size, depth, channels
// and pixels, and otherwise says where they first differ. Metadata doesn't count.
func Same(ctx context.Context, pathA, pathB string) error {
	a, err := Open(pathA)
	if err != nil {
		return err
	}
	defer a.Close()
	b, err := Open(pathB)
	if err != nil {
		return err
	}
	defer b.Close()
	if a.Width != b.Width || a.Height != b.Height {
		return fmt.Errorf("one image is %d by %d, the other %d by %d", a.Width, a.Height, b.Width, b.Height)
	}
	if !a.fits(b) || a.png != nil && a.png.layout.plain() != b.png.layout.plain() {
		return errors.New("the images differ in format, depth or channels")
	}
	for y := range a.Height {
		rowA, err := a.rowHash(ctx, y)
		if err != nil {
			return err
		}
		rowB, err := b.rowHash(ctx, y)
		if err != nil {
			return err
		}
		if !bytes.Equal(rowA, rowB) {
			return fmt.Errorf("the images first differ in row %d", y)
		}
	}
	return nil
}

func (m *Image) rowHash(ctx context.Context, y int) ([]byte, error) {
	hash, row := sha256.New(), Strip{m, y, y + 1}
	var err error
	if m.png == nil {
		err = row.copyBytes(hash)
	} else {
		err = row.eachRow(ctx, func(r *rowReader) error {
			_, err := hash.Write(r.pixels(m.png.layout.plain(), nil))
			return err
		})
	}
	return hash.Sum(nil), err
}
