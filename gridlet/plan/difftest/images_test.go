package difftest_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"zing/agent/sandbox"
)

var imageCases = flag.Int("images", 16, "how many random ImageMagick commands to compare")

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

const withAlpha = "( +clone -colorspace Gray -flop ) -alpha off -compose CopyOpacity -composite "

// The words of each part are separated by spaces.
var (
	imageInputs = []string{
		"-depth 8 in.png", "-depth 16 in.png", withAlpha + "-depth 8 in.png", withAlpha + "-depth 16 in.png", "-colors 40 png8:in.png",
		"-colorspace Gray -depth 8 in.png", "-colorspace Gray " + withAlpha + "in.png", "-monochrome in.png", "-colors 9 png24:in.png",
		"-depth 8 -interlace PNG -repage 90x90+3+4 in.png", "-depth 8 -interlace PNG in.png", "-depth 8 -set gamma 0.8 in.png",
		`-depth 8 -background red -set workflow {"a":"b\"c\n"} -set Scene Garden -set Resolution 1920x1080 -set Rows 5 in.png`,
		"-depth 8 -set Description " + strings.Repeat("long", 60) + " in.png", "-colorspace Gray -depth 8 -background red in.png",
		"-quality 85 in.jpg", "-colorspace Gray in.jpg", "-colorspace CMYK in.jpg", "-sampling-factor 4:2:2 -interlace JPEG in.jpg",
		"-depth 32 -define quantum:format=floating-point -compress zip in.tif", "-depth 16 -define quantum:format=floating-point -compress zip in.tif",
		"-depth 16 -define quantum:format=signed in.tif", "-depth 32 in.tif", "-depth 12 in.tif", "-depth 8 -colorspace Lab in.tif",
		"-depth 8 -orient RightTop -compress LZW -set tiff:artist me in.tif", "-depth 8 -colorspace CMYK -endian MSB in.tif",
		withAlpha + "-define tiff:alpha=associated in.tif", "-monochrome -compress Group4 in.tif", "-colors 20 -depth 8 in.tif",
		"-colorspace Gray -depth 4 in.tif", "-colorspace Gray -define quantum:polarity=min-is-white -depth 8 in.tif",
		"in.bmp", withAlpha + "in.bmp", "-colors 9 in.bmp", "BMP3:in.bmp", "-depth 8 in.tga", "-depth 8 -orient TopLeft -compress RLE " + withAlpha + "in.tga",
		"-depth 10 in.ppm", "-depth 8 -compress None in.pgm", "in.pbm", "-colors 30 -transparent black in.gif", "in.webp",
	}
	imageHeads = []string{
		"", "", "", "", "", "", "-resize 130%", "-auto-orient", "-crop 40x50+3+5", "-crop 40x50+3+5 +repage", "-strip", "-rotate 90", "-posterize 3",
		"-alpha off", "-density 150", "-background none", "-channel R", "-channel RGBA", "-quality 92", "-compress Zip", "-gravity center",
		"-virtual-pixel mirror", "-define quantum:format=floating-point -compress Zip", "-dither FloydSteinberg", "-thumbnail 50x60",
	}
	localOperators = []string{"-blur 0x1", "-unsharp 0x1", "-sharpen 1x1", "-median 3", "-morphology Dilate Disk:1", "-edge 1", "-lat 3x3", "-paint 1"}
	pointOperators = []string{
		"", "", "", "", "-negate", "-gamma 1.4", "-level 10%,80%", "-modulate 110,80", "-colorspace Gray", "-colorspace Lab", "-colorspace CMYK",
		"-colorspace RGB", "-grayscale Rec709Luma", "-threshold 50%", "-fill blue -colorize 30", "-fuzz 30% -transparent white", "-flop", "-evaluate multiply 1.5",
	}
	imageTails   = []string{"", "", "", "", "", "", "-resize 70%", "-normalize", "-depth 8", "-colors 12", "-trim", "-flatten", "-border 2", "-type Grayscale", "-alpha on"}
	imageOutputs = []string{"png", "png", "png", "tif", "tif", "jpg", "bmp", "tga", "ppm", "pnm", "gif", "webp"}
)

func imageCase(input, command string) randomCase {
	return randomCase{
		prepare: []string{shellquote.Join(strings.Fields("convert rose: -resize 48x72! -set comment hello -units PixelsPerInch -density 300 " + input)...)},
		command: "convert " + input[strings.LastIndex(input, "in."):] + " " + command,
	}
}

func TestRandomImageCommandsGiveThePlainFile(t *testing.T) {
	sweep(t, "imagemagick", *imageCases, func(c chooser) randomCase {
		if c.IntN(10) == 0 {
			resize := c.of("-resize 50%", "-resize 170%", "-filter Mitchell -resize 90x200", "-scale 300%", "-thumbnail 60x90", "-resize 80x80^ -gravity center -extent 80x80")
			return imageCase(c.of(imageInputs[:2]...), resize+" out.png")
		}
		middle := c.of(pointOperators...) + " " + c.of(append(slices.Clip(localOperators), "-negate")...) + " " + c.of(pointOperators...)
		return imageCase(c.of(imageInputs...), c.of(imageHeads...)+" "+middle+" "+c.of(imageTails...)+" out."+c.of(imageOutputs...))
	})
}

func TestEveryKindOfImageKeepsItsMetadata(t *testing.T) {
	for n, input := range imageInputs {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			c := imageCase(input, "-blur 0x1 out"+filepath.Ext(input))
			if err := c.compare(t, "imagemagick"); err != nil {
				t.Errorf("%s: %v", input, err)
			}
		})
	}
}
