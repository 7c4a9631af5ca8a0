package raster

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"slices"
)

// Metadata lists all that the file holds besides its pixels, as "name: content", in no meaningful order.
func (m *Image) Metadata() ([]string, error) {
	if p := m.png; p != nil {
		items := []string{fmt.Sprintf("IHDR: depth %d, colour type %d, interlaced %t", p.layout.depth, p.layout.colourType, p.interlaced)}
		for _, c := range slices.Concat(p.before, p.after) {
			items = append(items, c.String())
		}
		return items, nil
	}
	header, err := m.flat.header(m.Height, 0)
	return []string{"header: " + string(header), "footer: " + m.flat.footer.withoutDate()}, err
}

// String unpacks compressed text.
func (c chunk) String() string {
	if keyword, packed, _ := bytes.Cut(c.data, []byte("\x00\x00")); c.name == "zTXt" {
		if r, err := zlib.NewReader(bytes.NewReader(packed)); err == nil {
			if text, err := io.ReadAll(io.LimitReader(r, maxMetadata)); err == nil {
				return fmt.Sprintf("zTXt: %s\x00%s", keyword, text)
			}
		}
	}
	return c.name + ": " + string(c.data)
}
