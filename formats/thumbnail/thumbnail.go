// Package thumbnail makes a small picture of an image whose parts are still arriving.
package thumbnail

import (
	"bytes"
	"image"
	_ "image/jpeg" // For image.Decode.
	"image/png"
	"io"
	"math"
	"os"
	"sync"

	"golang.org/x/image/draw"
)

const (
	side = 480
	// maxPixels bounds the memory that decoding takes, since parts come from other machines.
	maxPixels = 64 << 20
)

// Part is a PNG or JPEG file that holds a band of an image, or all of it.
type Part struct {
	// Image tells one image from the next, such as the frames of an animation.
	Image string
	Path  string
	// Skip and Rows pick the rows of the file that count. 0 Rows means the rest.
	Skip, Rows int
	// Top and Bottom place the band in the image, from 0 to 1.
	Top, Bottom float64
}

// Thumbnail shows the image of the latest Part. It reads no file until it is asked for a PNG.
// The zero value is ready, and safe for concurrent use.
type Thumbnail struct {
	mu      sync.Mutex
	image   string
	pending []Part

	painting sync.Mutex
	painted  string
	canvas   *image.RGBA
	encoded  []byte
}

// Add notes a part. Its file must stay where it is.
func (s *Thumbnail) Add(part Part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if part.Image != s.image {
		s.image, s.pending = part.Image, nil
	}
	s.pending = append(s.pending, part)
}

// PNG is transparent where parts are missing, and empty until there is one that can be read.
func (s *Thumbnail) PNG() []byte {
	s.painting.Lock()
	defer s.painting.Unlock()
	s.mu.Lock()
	parts := s.pending
	s.pending = nil
	s.mu.Unlock()
	for _, part := range parts {
		if picture := decode(part.Path); picture != nil {
			s.paint(part, picture)
		}
	}
	if len(parts) > 0 && s.canvas != nil {
		var encoded bytes.Buffer
		_ = png.Encode(&encoded, s.canvas) // It writes to memory, and the canvas is never empty.
		s.encoded = encoded.Bytes()
	}
	return s.encoded
}

func (s *Thumbnail) paint(part Part, picture image.Image) {
	band := picture.Bounds()
	if band.Min.Y += part.Skip; part.Rows > 0 {
		band.Max.Y = min(band.Max.Y, band.Min.Y+part.Rows)
	}
	if band.Empty() {
		return
	}
	if s.canvas == nil || s.painted != part.Image {
		width, height := float64(band.Dx()), float64(band.Dy())/(part.Bottom-part.Top)
		scale := side / max(width, height)
		s.canvas = image.NewRGBA(image.Rect(0, 0, int(math.Ceil(width*scale)), int(math.Ceil(height*scale))))
		s.painted = part.Image
	}
	place := s.canvas.Bounds()
	height := float64(place.Dy())
	place.Min.Y, place.Max.Y = int(part.Top*height), int(math.Ceil(part.Bottom*height))
	draw.ApproxBiLinear.Scale(s.canvas, place, picture, band, draw.Src, nil)
}

// decode returns nil for a file that can't be shown.
func decode(path string) image.Image {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	config, format, err := image.DecodeConfig(file)
	if err != nil || format != "png" && format != "jpeg" || config.Width*config.Height > maxPixels {
		return nil
	}
	picture, _, err := image.Decode(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return nil
	}
	return picture
}
