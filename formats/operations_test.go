package formats_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdfcpu/pdfcpu/pkg/api"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu/model"

	"zing/descriptors"
	"zing/formats"
)

func shellIn(t *testing.T, dir, script string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs apps")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "OMP_THREAD_LIMIT=1")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return string(out)
}

// cutAndJoinBeside leaves piece0.EXT, piece1.EXT, … and merged.EXT beside the file.
func cutAndJoinBeside(t *testing.T, path string, cuts ...int) {
	t.Helper()
	format, err := descriptors.NewLibrary("").FormatFor(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := formats.Open(t.Context(), format, path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	beside := func(name string) string { return filepath.Join(filepath.Dir(path), name+filepath.Ext(path)) }
	var pieces []string
	from := 0
	for i, to := range append(cuts, file.Units()) {
		var piece bytes.Buffer
		if err := file.WritePiece(&piece, from, to); err != nil {
			t.Fatal(err)
		}
		pieces, from = append(pieces, beside(fmt.Sprint("piece", i))), to
		if err := os.WriteFile(pieces[i], piece.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := mergeTo(t.Context(), format, pieces, beside("merged")); err != nil {
		t.Fatal(err)
	}
}

func TestImagesAreCutBetweenRows(t *testing.T) {
	const alpha = `\( +clone -colorspace Gray \) -alpha off -compose CopyOpacity -composite `
	for _, output := range []string{
		"-depth 8 in.png", "-depth 16 in.png", alpha + "-depth 8 in.png", alpha + "-depth 16 in.PNG",
		"-colorspace Gray -depth 8 in.png", "-colorspace Gray " + alpha + "in.png", "-monochrome in.png", "-colors 11 -depth 8 in.png",
		"-depth 8 -interlace PNG in.png", alpha + "-depth 8 -interlace PNG in.png", "-units PixelsPerInch -density 300 in.png",
		"in.tga", "-compress RLE in.tga", "-orient TopLeft " + alpha + "in.tga",
		"in.bmp", "-monochrome in.bmp", alpha + "in.bmp", "-colors 9 -compress None in.bmp", "BMP3:in.bmp",
	} {
		t.Run(output, func(t *testing.T) {
			dir, ext := t.TempDir(), filepath.Ext(output)
			shellIn(t, dir, "convert -seed 1 -size 37x29 plasma: "+output)
			cutAndJoinBeside(t, filepath.Join(dir, "in"+ext), 1, 12)
			show := func(input string) string {
				return fmt.Sprintf(`convert -regard-warnings %s +repage -format '%%m %%wx%%h %%z %%[channels] %%x %%[gamma] %%#\n' info:;`, input)
			}
			whole, strip := "in"+ext, "in"+ext+" -auto-orient -crop 37x11+0+1"
			want := shellIn(t, dir, show(whole)+show(strip))
			if got := shellIn(t, dir, show("merged"+ext)+show("piece1"+ext+" -auto-orient")); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
}

func TestTIFFIsCutBetweenPages(t *testing.T) {
	for _, output := range []string{
		"in.tif", "-compress LZW -define tiff:rows-per-strip=3 in.tif", "-compress Zip -define tiff:endian=msb in.tiff",
		"-monochrome -compress Group4 in.tif", "-depth 8 -compress JPEG in.tif", "-define tiff:tile-geometry=16x16 in.tif",
		"-colors 7 -compress RLE in.tif", "TIFF64:in.tif", "-define tiff:endian=msb -define tiff:rows-per-strip=5 TIFF64:in.tif",
	} {
		t.Run(output, func(t *testing.T) {
			dir, ext := t.TempDir(), filepath.Ext(output)
			shellIn(t, dir, "convert -seed 1 -size 37x29 plasma: plasma: -size 20x33 plasma: plasma: xc:red -density 200 -set comment scanned "+output)
			cutAndJoinBeside(t, filepath.Join(dir, "in"+ext), 1, 4)
			const show = `identify -regard-warnings -format '%wx%h %z %C %x %c %#\n' `
			want := shellIn(t, dir, show+"in"+ext)
			for _, files := range []string{"merged", "piece?"} {
				if got := shellIn(t, dir, show+files+ext); got != want || strings.Count(got, "\n") != 5 {
					t.Errorf("%s holds\n%swant\n%s", files, got, want)
				}
			}
		})
	}
}

func TestPDFIsCutBetweenPages(t *testing.T) {
	dir := t.TempDir()
	shellIn(t, dir, `for n in 1 2 3; do convert -size 300x60 xc:white -font DejaVu-Sans -pointsize 32 -annotate +10+40 "Page $n here" miff:-; done | convert - -depth 8 scan.tif
		tesseract scan.tif in pdf`)
	cutAndJoinBeside(t, filepath.Join(dir, "in.pdf"), 1)
	show := func(files string) string {
		return shellIn(t, dir, "for f in "+files+"; do pdftotext $f -; done; for f in "+files+"; do pdftoppm -r 20 $f; done | cksum")
	}
	want := show("in.pdf")
	for _, files := range []string{"merged.pdf", "piece?.pdf"} {
		if got := show(files); got != want || !strings.Contains(got, "Page 3") {
			t.Errorf("%s holds %q, want %q", files, got, want)
		}
	}

	format, err := descriptors.NewLibrary("").Format("pdf")
	if err != nil {
		t.Fatal(err)
	}
	many := strings.Fields(strings.Repeat(filepath.Join(dir, "piece0.pdf")+"\n", 150))
	if err := mergeTo(t.Context(), format, many, filepath.Join(dir, "long.pdf")); err != nil {
		t.Fatal(err)
	}
	if pages := strings.Count(shellIn(t, dir, "pdftotext long.pdf -"), "Page 1"); pages != 150 {
		t.Errorf("150 pieces gave %d pages", pages)
	}
}

func TestOperationsRefuseWhatIsNotTheirFormat(t *testing.T) {
	dir := t.TempDir()
	shellIn(t, dir, `for e in png tga bmp tif; do convert -seed 1 -size 20x20 plasma: whole.$e; head -c 300 whole.$e > short.$e; done
		printf '%%PDF-1.5\n1 0 obj' > short.pdf
		for e in png tga bmp tif pdf; do : > empty.$e; echo 'This is a text file and no picture.' > text.$e; mkfifo pipe.$e; done; rm whole.*`)
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	if len(paths) != 20 {
		t.Fatalf("there are %d samples", len(paths))
	}
	for _, path := range paths {
		format, err := descriptors.NewLibrary("").FormatFor(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := formats.Check(t.Context(), format, path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestPDFKeepsItsBookmarksAndAttachments(t *testing.T) {
	dir := t.TempDir()
	shellIn(t, dir, `convert -size 60x60 xc:white xc:white xc:white -depth 8 scan.tif; tesseract scan.tif bare -c document_title=Roses pdf
		echo attached > note.txt; pdfattach bare.pdf note.txt noted.pdf`)
	bookmarks := []pdfcpu.Bookmark{{Title: "One", PageFrom: 1, Kids: []pdfcpu.Bookmark{{Title: "Two", PageFrom: 2}}}, {Title: "Three", PageFrom: 3}}
	at := func(name string) string { return filepath.Join(dir, name) }
	must(t, api.AddBookmarksFile(t.Context(), at("noted.pdf"), at("in.pdf"), bookmarks, true, model.NewStatelessConfiguration()))
	cutAndJoinBeside(t, at("in.pdf"), 1)
	for name, want := range map[string]string{"piece0.pdf": "One 1, ", "piece1.pdf": "Two 1, Three 2, ", "merged.pdf": "One 1, Two 2, Three 3, "} {
		data, err := os.ReadFile(at(name))
		must(t, err)
		found, err := api.Bookmarks(t.Context(), bytes.NewReader(data), model.NewStatelessConfiguration())
		must(t, err)
		got := ""
		for _, bookmark := range found {
			got += fmt.Sprintf("%s %d, ", bookmark.Title, bookmark.PageFrom)
		}
		if got != want {
			t.Errorf("%s has the bookmarks %q, want %q", name, got, want)
		}
	}
	if got := shellIn(t, dir, "pdfdetach -save 1 -o again.txt merged.pdf; cat again.txt; pdfinfo merged.pdf | grep -o Roses"); got != "attached\nRoses\n" {
		t.Errorf("the attachment and title are %q", got)
	}
}
