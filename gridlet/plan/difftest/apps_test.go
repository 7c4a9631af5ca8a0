package difftest_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kballard/go-shellquote"

	"zing/agent/sandbox"
	"zing/descriptors"
	"zing/formats/raster"
	"zing/gridlet/plan/difftest"
)

var (
	seed        = flag.Uint64("seed", 1, "the seed of the random commands")
	readCases   = flag.Int("reads", 6, "how many random minimap2 commands to compare")
	renderCases = flag.Int("renders", 0, "how many random Blender commands to compare")
	pdfCases    = flag.Int("pdfs", 0, "how many random ImageMagick commands on a PDF to compare; Debian's policy forbids them")
)

// chooser makes the choices of one random case.
type chooser struct{ *rand.Rand }

func (c chooser) of(from ...string) string { return from[c.IntN(len(from))] }

// often returns its text one time in three.
func (c chooser) often(text string) string { return c.of("", "", text) }

// randomCase has inputs, commands that make more of them, and a command to compare.
type randomCase struct {
	files   descriptors.Named[string]
	prepare []string
	command string
}

func (r *randomCase) add(name, text string) {
	r.files = append(r.files, descriptors.Entry[string]{Name: name, Value: text})
}

func (r *randomCase) compare(t *testing.T, name string) error {
	if testing.Short() {
		t.Skip("it needs " + name)
	}
	library := descriptors.NewLibrary("")
	app, err := library.App(name)
	if err != nil {
		t.Fatal(err)
	}
	split := func(line string) []string {
		words, err := shellquote.Split(line)
		if err != nil {
			t.Fatal(err)
		}
		return words
	}
	example := descriptors.Example{Files: r.files, Run: split(r.command)}
	for _, line := range r.prepare {
		var step descriptors.Command
		for _, word := range split(line) {
			step.Run = append(step.Run, descriptors.Template(strings.NewReplacer("{", "{{", "}", "}}").Replace(word)))
		}
		example.Prepare = append(example.Prepare, step)
	}
	return difftest.Run(t.Context(), library, app, example, sandbox.Runner{Env: os.Environ()}, t.TempDir())
}

// sweep compares so many cases, of which at most a third may run whole.
func sweep(t *testing.T, app string, cases int, generate func(chooser) randomCase) {
	if cases == 0 {
		t.Skip("a flag asks for these cases")
	}
	var whole atomic.Int64
	t.Cleanup(func() {
		if t.Logf("%d of %d commands ran whole", whole.Load(), cases); int(whole.Load()) > cases/3 {
			t.Fail()
		}
	})
	for n := range cases {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			c := generate(chooser{rand.New(rand.NewPCG(*seed, uint64(n)))})
			if err := c.compare(t, app); errors.Is(err, difftest.ErrWhole) || errors.Is(err, raster.ErrFewColours) {
				whole.Add(1)
				t.Logf("%q, then %s: %v", c.prepare, c.command, err)
			} else if err != nil {
				t.Errorf("%q, then %s: %v", c.prepare, c.command, err)
			}
		})
	}
}

func (c chooser) bases(count int) string {
	var text strings.Builder
	for range count {
		text.WriteByte("ACGT"[c.IntN(4)])
	}
	return text.String()
}

func randomReads(c chooser) (r randomCase) {
	repeat := c.bases(500)
	genome := c.bases(2000) + repeat + c.bases(1000) + repeat + c.bases(1500)
	r.add("ref.fa", ">one\n"+genome[:3000]+"\n>two\n"+genome[3000:]+"\n")
	preset, kind, newline := c.of("sr", "sr", "map-ont", "map-hifi", "splice", "asm20"), c.of("fq", "fastq", "fa"), c.of("\n", "\n", "\r\n")
	var files [2]strings.Builder
	for n := range 8 + c.IntN(40) {
		at := c.IntN(4000)
		for mate := range files {
			start, length := at+200*mate, 40+c.IntN(500)
			read := genome[start:start+length/2] + c.bases(c.IntN(6)) + genome[start+length/2+c.IntN(9):start+length]
			record := fmt.Sprintf("@r%d/%d XX:i:%d\n%s\n+\n%s\n", n, mate+1, n, read, strings.Repeat(c.of("@", "I", "+"), len(read)))
			if kind == "fa" {
				record = fmt.Sprintf(">r%d/%d XX:i:%d\n%s\n%s\n", n, mate+1, n, read[:20], read[20:])
			}
			files[mate].WriteString(strings.ReplaceAll(record, "\n", newline))
		}
	}
	r.add("a."+kind, files[0].String())
	r.add("b."+kind, files[1].String())
	reference, packed := c.of("ref.fa", "ref.mmi"), c.often(".gz")
	r.prepare = []string{"minimap2 -x " + preset + " -d ref.mmi ref.fa", "gzip -k a." + kind + " b." + kind}
	reads := "a." + kind + packed
	if preset == "sr" || c.IntN(3) == 0 {
		reads += " b." + kind + packed
	}
	r.command = strings.Join([]string{
		"minimap2 -x", preset, c.of("-a", "-a", "-c", ""), c.often("--MD"), c.often("--cs=long"), c.often("-y"), c.often("-N 1"), c.often("--secondary=yes"),
		c.often("-K 2k"), c.often("--eqx"), c.often("-t 2"), c.often(`-R '@RG\tID:x'`), reference, reads, c.often("-o 'my hits'"), c.often("--paf-no-hit"),
	}, " ")
	return r
}

func TestRandomMappingsGiveThePlainFile(t *testing.T) { sweep(t, "minimap2", *readCases, randomReads) }

func randomRender(c chooser) (r randomCase) {
	format := c.of("PNG", "PNG", "JPEG", "TIFF", "BMP", "FFMPEG", "FFMPEG", "AVI_JPEG")
	settings := strings.Join([]string{
		`r.ffmpeg.codec = "FFV1"`, // With a lossy codec, two plain runs may differ.
		fmt.Sprintf("r.image_settings.file_format = %q", format), c.often("r.film_transparent = True"), c.often("r.dither_intensity = 2"),
		c.often("r.use_motion_blur = True"), c.often("s.view_settings.exposure = 1"), c.often("s.cycles.samples = 40"), c.often("s.frame_step = 2"),
		c.often("r.use_overwrite = False"), c.of("", "", "", "", "", `s.view_layers.new("second")`),
		c.of("", "", `composite("CompositorNodeGlare")`, `composite("CompositorNodeFlip").axis = "Y"`, `composite("CompositorNodeLensdist").inputs[1].default_value = 0.3`),
		c.of("", "", "", "", `output("//n/", "PNG")`, `output("//n_##_", "TIFF")`),
	}, "\n")
	r.add("f/0003.png", "")
	r.prepare = []string{"blender -b --factory-startup --python-exit-code 1 --python-expr " + shellquote.Join(`import bpy, os
s = bpy.context.scene; r = s.render
r.engine, s.cycles.samples, s.cycles.use_denoising, r.resolution_x, r.resolution_y, s.frame_end = "CYCLES", 2, False, 32, 48, 4
s.objects["Cube"].driver_add("rotation_euler", 2).driver.expression = "frame / 3"
def attach(kind):
    s.use_nodes = True
    node = s.node_tree.nodes.new(kind)
    s.node_tree.links.new(s.node_tree.nodes["Render Layers"].outputs[0], node.inputs[0])
    return node
def composite(kind):
    node = attach(kind)
    s.node_tree.links.new(node.outputs[0], s.node_tree.nodes["Composite"].inputs[0])
    return node
def output(path, kind):
    node = attach("CompositorNodeOutputFile")
    node.base_path, node.format.file_format = path, kind
`+settings+`
bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("s.blend"))`)}
	script := c.of("", "", "bpy.context.scene.cycles.seed = 5", "bpy.ops.mesh.primitive_torus_add(major_radius=2)",
		"bpy.app.handlers.frame_change_pre.append(lambda s, *_: setattr(s.camera.data, 'lens', 40 + 5 * s.frame_current))")
	if r.command = "blender -b -noaudio s.blend -o //f/ "; script != "" {
		r.command += shellquote.Join("--python-expr", "import bpy; "+script)
	}
	if strings.Contains(format, "_") || format == "FFMPEG" {
		r.command += " -a"
	} else {
		r.command += c.of(" -a", " -f 2", " -f 1,3..4")
	}
	return r
}

func TestRandomRendersGiveThePlainFiles(t *testing.T) {
	sweep(t, "blender", *renderCases, randomRender)
}

func randomPages(c chooser) (r randomCase) {
	var text strings.Builder
	for page := range 2 + c.IntN(5) {
		fmt.Fprintf(&text, "<< /PageSize [%d %d] >> setpagedevice %s /%s findfont 14 scalefont setfont 3 5 moveto (Page %d) show showpage\n",
			40+c.IntN(40), 30+c.IntN(40), c.of("", "1 0 0.4 setrgbcolor", "0.2 0 0.9 0 setcmykcolor"), c.of("Helvetica", "Times-Italic"), page)
	}
	r.add("in.ps", text.String())
	r.prepare = []string{"gs -q -sDEVICE=pdfwrite -o 'my book.pdf' in.ps"}
	r.command = strings.Join([]string{
		"magick", c.of("-density 150", "-density 300", "-density 200x100", ""), c.often("-colorspace sRGB"), c.often("-define pdf:use-cropbox=true"), "'my book.pdf'",
		c.often("-background white -alpha remove"), c.often("-trim +repage"), c.often("-resize 60%"), c.often("-sharpen 0x1"), c.often("-quality 90"),
		c.of("", "", "-colorspace Gray", "-colors 8", "-depth 8", "-monochrome", "-normalize"), c.often("-scene 1"),
		c.of("out.png", "out.jpg", "p-%03d.png", "p%d.jpg", "p-%02d.bmp", "p-%d.webp", "p%d.ppm"),
	}, " ")
	return r
}

func TestRandomPDFCommandsGiveThePlainPages(t *testing.T) {
	sweep(t, "imagemagick", *pdfCases, randomPages)
}
