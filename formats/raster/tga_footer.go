package raster

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
)

// Sizes and offsets in the extension area and footer of TGA 2.0.
const (
	tgaSignature  = "TRUEVISION-XFILE.\x00"
	tgaFooterSize = 8 + len(tgaSignature)

	tgaDate          = 367
	tgaDateSize      = 12
	tgaColourTable   = 482
	tgaPostageStamp  = 486
	tgaScanLineTable = 490
	tgaExtensionSize = 495
)

// tgaFooter is all that follows a TGA 2.0 file's pixels: its comments, gamma, kind of alpha and so on.
type tgaFooter struct {
	// data holds offsets from its own start, at the places that pointers lists.
	data     []byte
	pointers []int
	// date is where data says when the image was saved, or 0.
	date int
}

func (m *Image) readTGAFooter() (f tgaFooter, err error) {
	start := m.flat.rowStart(m.Height)
	if m.size-start > maxMetadata {
		return f, fmt.Errorf("it has more than %d bytes of metadata", maxMetadata)
	}
	file, err := os.Open(m.path)
	if err != nil {
		return f, err
	}
	defer file.Close()
	data := make([]byte, m.size-start)
	if _, err := file.ReadAt(data, start); err != nil || len(data) < tgaFooterSize || !bytes.HasSuffix(data, []byte(tgaSignature)) {
		return f, err
	}
	f.data = data
	// follow makes the pointer at an offset relative. It clears one that doesn't lead to size bytes of the footer.
	follow := func(at, size int) (int, bool) {
		target := int64(little.Uint32(data[at:])) - start
		if target < 0 || target+int64(size) > int64(len(data)) {
			clear(data[at : at+4])
			return 0, false
		}
		little.PutUint32(data[at:], uint32(target))
		f.pointers = append(f.pointers, at)
		return int(target), true
	}
	if extension, ok := follow(len(data)-tgaFooterSize, tgaExtensionSize); ok {
		follow(extension+tgaColourTable, 0)
		follow(extension+tgaPostageStamp, 0)
		// That table is optional, and lists the rows of this file alone.
		little.PutUint32(data[extension+tgaScanLineTable:], 0)
		f.date = extension + tgaDate
	}
	if directory, ok := follow(len(data)-tgaFooterSize+4, 2); ok {
		const entrySize = 10
		for i := range min(int(little.Uint16(data[directory:])), (len(data)-directory-2)/entrySize) {
			follow(directory+2+i*entrySize+2, 0)
		}
	}
	return f, nil
}

// at gives the footer as it must be written at an offset.
func (f tgaFooter) at(offset int64) ([]byte, error) {
	if f.data != nil && offset+int64(len(f.data)) > math.MaxUint32 {
		return nil, errors.New("a TGA with a footer can't be larger than 4 GiB")
	}
	out := slices.Clone(f.data)
	for _, pointer := range f.pointers {
		little.PutUint32(out[pointer:], little.Uint32(out[pointer:])+uint32(offset))
	}
	return out, nil
}

func (f tgaFooter) withoutDate() string {
	out := slices.Clone(f.data)
	if f.date != 0 {
		clear(out[f.date : f.date+tgaDateSize])
	}
	return string(out)
}
