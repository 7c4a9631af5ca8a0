package raster

import (
	"encoding/binary"
	"fmt"
	"image/color"
	"slices"
)

// A PNG colour type is a sum of these.
const (
	withPalette = 1
	withColour  = 2
	withAlpha   = 4
)

var big = binary.BigEndian

// layout is how a PNG row stores its pixels.
type layout struct {
	depth, colourType byte
	// palette and transparency are the content of the chunks PLTE and tRNS.
	palette, transparency string
}

func (l layout) has(feature byte) bool { return l.colourType&feature != 0 }

func (l layout) channels() int { return [...]int{1, 0, 3, 1, 2, 0, 4}[l.colourType] }

func (l layout) rowSize(width int) int { return (width*l.channels()*int(l.depth) + 7) / 8 }

// pixelSize is how far back in a row the filters look.
func (l layout) pixelSize() int { return l.rowSize(1) }

func (l layout) validate() error {
	depths := map[byte][]byte{0: {1, 2, 4, 8, 16}, 2: {8, 16}, 3: {1, 2, 4, 8}, 4: {8, 16}, 6: {8, 16}}
	switch {
	case !slices.Contains(depths[l.colourType], l.depth):
		return fmt.Errorf("PNG has no colour type %d with %d bits", l.colourType, l.depth)
	case l.has(withPalette) && (l.palette == "" || len(l.palette)%3 != 0):
		return fmt.Errorf("its palette of %d bytes is damaged", len(l.palette))
	case !l.has(withPalette) && l.transparency != "" && (l.has(withAlpha) || len(l.transparency) != 2*l.channels()):
		return fmt.Errorf("its transparent colour of %d bytes is damaged", len(l.transparency))
	}
	return nil
}

// plain is the narrowest layout of whole bytes, with no palette, that holds l's pixels.
func (l layout) plain() layout {
	p := layout{depth: max(l.depth, 8), colourType: l.colourType &^ withPalette}
	if l.transparency != "" {
		p.colourType |= withAlpha
	}
	if l.has(withPalette) && l.paletteIsGrey() {
		p.colourType &^= withColour
	}
	return p
}

func (l layout) paletteIsGrey() bool {
	for p := l.palette; p != ""; p = p[3:] {
		if p[0] != p[1] || p[1] != p[2] {
			return false
		}
	}
	return true
}

// widen returns a layout that holds the pixels of both. An encoder may choose
// the narrowest layout for each strip, such as grey for one that has no colour.
func (l layout) widen(other layout) layout {
	if l == other {
		return l
	}
	l, other = l.plain(), other.plain()
	return layout{depth: max(l.depth, other.depth), colourType: l.colourType | other.colourType}
}

func (l layout) sample(row []byte, i int) uint16 {
	if l.depth == 16 {
		return big.Uint16(row[2*i:])
	}
	bit := i * int(l.depth)
	return uint16(row[bit/8]) >> (8 - int(l.depth) - bit%8) & (1<<l.depth - 1)
}

func (l layout) pixel(row []byte, x int) color.NRGBA64 {
	if l.has(withPalette) {
		return l.paletteEntry(int(l.sample(row, x)))
	}
	var samples [4]uint16
	channels, scale, keyed := l.channels(), uint16(0xffff/(1<<int(l.depth)-1)), l.transparency != ""
	for c := range channels {
		sample := l.sample(row, x*channels+c)
		keyed = keyed && sample == big.Uint16([]byte(l.transparency[2*c:2*c+2]))
		samples[c] = sample * scale
	}
	pixel := color.NRGBA64{R: samples[0], G: samples[0], B: samples[0], A: 0xffff}
	if l.has(withColour) {
		pixel.G, pixel.B = samples[1], samples[2]
	}
	if l.has(withAlpha) {
		pixel.A = samples[channels-1]
	} else if keyed {
		pixel.A = 0
	}
	return pixel
}

// paletteEntry is black past the palette's end, as in other decoders.
func (l layout) paletteEntry(index int) color.NRGBA64 {
	pixel := color.NRGBA64{A: 0xffff}
	if 3*index < len(l.palette) {
		rgb := l.palette[3*index:]
		pixel.R, pixel.G, pixel.B = 0x101*uint16(rgb[0]), 0x101*uint16(rgb[1]), 0x101*uint16(rgb[2])
	}
	if index < len(l.transparency) {
		pixel.A = 0x101 * uint16(l.transparency[index])
	}
	return pixel
}

// appendRow adds a row's pixels to out in the layout l, which must be plain.
func (l layout) appendRow(out []byte, width int, pixelAt func(x int) color.NRGBA64) []byte {
	add := func(sample uint16) {
		if out = append(out, byte(sample>>8)); l.depth == 16 {
			out = append(out, byte(sample))
		}
	}
	for x := range width {
		pixel := pixelAt(x)
		add(pixel.R)
		if l.has(withColour) {
			add(pixel.G)
			add(pixel.B)
		}
		if l.has(withAlpha) {
			add(pixel.A)
		}
	}
	return out
}
