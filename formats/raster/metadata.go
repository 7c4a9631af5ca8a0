package raster

import (
	"fmt"
	"slices"
)

// Metadata lists all that the file holds besides its pixels, as "name: content", in no meaningful order.
func (m *Image) Metadata() ([]string, error) {
	if p := m.png; p != nil {
		items := []string{fmt.Sprintf("IHDR: depth %d, colour type %d, interlaced %t", p.layout.depth, p.layout.colourType, p.interlaced)}
		for _, c := range slices.Concat(p.before, p.after) {
			items = append(items, c.name+": "+string(c.data))
		}
		return items, nil
	}
	header, err := m.flat.header(m.Height, 0)
	return []string{"header: " + string(header), "footer: " + m.flat.footer.withoutDate()}, err
}
