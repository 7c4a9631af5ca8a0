package plan_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/plan"
	"zing/gridlet/vet"
)

// blender runs Python on the factory scene, set up for a tiny render, and saves that as s.blend.
func (d *fixture) blender(script string) {
	d.Helper()
	if testing.Short() {
		d.Skip("it needs Blender")
	}
	script = fmt.Sprintf(`import bpy, os
scene = bpy.context.scene
scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
scene.render.resolution_x, scene.render.resolution_y, scene.frame_end = 8, 40, 2
tree = bpy.data.materials["Material"].node_tree
def texture(path, source, linked=True):
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.new("skin", 1, 1)
    node.image.source, node.image.filepath = source, path
    if linked: tree.links.new(node.outputs[0], tree.nodes["Principled BSDF"].inputs[0])
%s
bpy.ops.wm.save_as_mainfile(filepath=%q)`, script, d.at("s.blend"))
	var log bytes.Buffer
	exit, err := runner.Run(d.Context(), gridlet.Run{
		Dir: d.site.Dir, Env: []string{"XDG_CONFIG_HOME=" + d.at("config")}, Stderr: &log,
		Argv: []string{"blender", "-b", "-noaudio", "--python-exit-code", "1", "--python-expr", script},
	})
	if err != nil || exit != 0 {
		d.Fatal(exit, err, log.String())
	}
	d.site.Env = []string{"XDG_CONFIG_HOME=" + d.at("config")}
}

func TestRendersThatAreNotSplit(t *testing.T) {
	const addOn = `folder = bpy.utils.user_resource("SCRIPTS", path="addons", create=True)
open(folder + "/mover.py", "w").write("bl_info = {'name': 'M', 'blender': (3, 0, 0)}\ndef register(): pass\ndef unregister(): pass")
bpy.utils.refresh_script_paths(); bpy.ops.preferences.addon_enable(module="mover"); bpy.ops.wm.save_userpref()`
	for _, c := range []struct {
		why, script string
		action      plan.Action
	}{
		{"lost.png, which is missing", `texture("//lost.png", "FILE")`, plan.Refuse},
		{"time limit", "scene.cycles.time_limit = 1", plan.RunHere},
		{"the add-on mover", addOn, plan.RunHere},
		{"start-up scripts", `open(bpy.utils.user_resource("SCRIPTS", path="startup", create=True) + "/a.py", "w")`, plan.RunHere},
	} {
		t.Run(c.why, func(t *testing.T) {
			d := newFixture(t)
			d.blender(c.script)
			decision, err := plan.Decide(t.Context(), d.library, plan.Request{Argv: strings.Fields("blender -b s.blend -a"), Share: true}, d.site)
			if err != nil || decision.Action != c.action || !strings.Contains(decision.Why, c.why) {
				t.Errorf("got %+v, %v", decision, err)
			}
		})
	}
}

func TestARenderSendsNumberedTexturesAndRecordsItsOwnPath(t *testing.T) {
	d := newFixture(t)
	textures := []string{"v2_0001.jp2", "v2_0002.jp2", "wall.1001.4k.png", "wall.1002.4k.png"}
	for _, name := range append([]string{"v3_0001.jp2"}, textures...) {
		d.write(name, "")
	}
	d.blender(`bpy.ops.wm.save_userpref()
texture("//v2_0001.jp2", "SEQUENCE", False); texture("//wall.<UDIM>.4k.png", "TILED", False); texture("//lost.png", "FILE", False)`)
	for _, format := range [][2]string{{"JPEG", "jpg"}, {"OPEN_EXR", "exr"}} {
		job, app := d.job("blender -b s.blend -o //f# -F " + format[0] + " -a")
		var sent []string
		for _, file := range job.Outline().Shared {
			sent = append(sent, strings.TrimPrefix(file.Path, d.site.Dir+"/"))
		}
		if slices.Sort(sent); !slices.Equal(slices.Compact(sent), append([]string{"s.blend"}, textures...)) {
			t.Errorf("it sends %q", sent)
		}
		d.must(job.Merge(t.Context(), unit(0), d.piece(job, app, unit(0))))
		d.must(job.Close())
		frame, err := os.ReadFile(d.at("f1." + format[1]))
		if d.must(err); !bytes.Contains(frame, []byte(d.at("s.blend"))) || bytes.Contains(frame, []byte("zing-tree")) {
			t.Errorf("the %s frame doesn't name the user's file", format[0])
		}
	}
	d.blender(`for name in "f1.jpg", "f1.exr": assert len(bpy.data.images.load(os.path.abspath(name)).pixels) == 8 * 40 * 4`)
}

func TestAUsersScriptIsNeverRunAsCode(t *testing.T) {
	d := newFixture(t)
	d.blender("")
	for _, script := range []string{
		"import bpy\nopen('x', 'w')", "import bpy\nbpy.context.preferences.filepaths.use_scripts_auto_execute = True",
		"import bpy\nkind = bpy.data.__class__",
	} {
		decision := d.whole("", plan.Request{Argv: []string{"blender", "-b", "s.blend", "--python-expr", script, "-a"}, Share: true})
		if !strings.Contains(decision.Why, "line 2 of the script") {
			t.Errorf("%q: %s", script, decision.Why)
		}
	}
	for _, words := range [][]string{{"--python-expr", "import os"}, {"-P", "a.py"}, {"--python", "a.py"}, {"-y"}} {
		if vet.Permit(shippedApp(t, "blender"), gridlet.Command{Argv: append([]string{"blender", "-b", "s.blend"}, words...)}) == nil {
			t.Errorf("a donor would take %q", words)
		}
	}
}

func TestAStillThatStripsWouldChangeIsOnePiece(t *testing.T) {
	d := newFixture(t)
	d.blender("scene.use_nodes = True")
	if job, _ := d.job("blender -b s.blend -o //f -f 1"); job.Outline().Units != 1 {
		t.Errorf("a composited still has %d units", job.Outline().Units)
	}
}

func TestALongQueryKeepsASearchWhole(t *testing.T) {
	d := newFixture(t)
	d.write("q.fa", ">a\nACGT\n>b\n"+strings.Repeat("ACGTACGTAC\n", 30_000))
	if decision := d.whole("blastx -query q.fa -subject in -outfmt 6", plan.Request{Share: true}); !strings.Contains(decision.Why, "over 19400 letters") {
		t.Error(decision.Why)
	}
	d.job("blastn -query q.fa -subject in -outfmt 6")
}

func TestAModelsOtherLanguagesAreSent(t *testing.T) {
	d := newFixture(t)
	contents := "\x18\x00\x00\x00" + strings.Repeat("\xff", 24*8)
	d.write("data/one.traineddata", contents+"tessedit_load_sublangs two+~three\n")
	d.write("data/two.traineddata", contents+"tessedit_load_sublangs one\n")
	d.write("data/full.traineddata", contents[:28]+"\xc4\x00\x00\x00\x00\x00\x00\x00"+contents[36:])
	d.write("a.png", "")
	d.write("pages.txt", "a.png\na.png\n")
	job, _ := d.job("tesseract pages.txt text --tessdata-dir data -l one")
	if !slices.ContainsFunc(job.Outline().Shared, func(file gridlet.Shared) bool { return file.Name == "tessdata/two.traineddata" }) {
		t.Errorf("it sends %v", job.Outline().Shared)
	}
	if decision := d.whole("tesseract pages.txt text --tessdata-dir data -l full", plan.Request{Share: true}); !strings.Contains(decision.Why, "older engine") {
		t.Error(decision.Why)
	}
	d.job("tesseract pages.txt text --tessdata-dir data -l full --oem 1")
}

func TestAnInvalidQueryEndsASplitWhoseReportWouldDiffer(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs BLAST")
	}
	d := newFixture(t)
	d.write("q.fa", ">a\nMKTAYIAKQRQ\n>b\nXXXXXXXXXXX\n")
	if err := d.run("blastp -query q.fa -subject q.fa -outfmt 7"); err == nil || !strings.Contains(err.Error(), "invalid") {
		t.Errorf("got %v", err)
	}
}

func TestGzippedSequencesAreCutIntoGzippedPieces(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs gzip")
	}
	d := newFixture(t)
	d.library = d.library.With(descriptors.NewSource("zcat.yaml", []byte(`version: 1
app:
  name: zcat
  operands: {source: {role: input}}
  split: {files: source, format: fasta, run: [zcat, '{inputs}'], outputs: {to: out, merge: concatenate}}
`)))
	const sequences = ">a\nAC\n>b\nGT\n>c\nTT\n"
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(sequences))
	d.must(errors.Join(err, w.Close()))
	d.write("q.fa.gz", packed.String())
	if job, _ := d.job("zcat q.fa.gz"); job.Outline().Units != 3 {
		t.Errorf("it has %d units", job.Outline().Units)
	}
	d.must(d.run("zcat q.fa.gz"))
	d.expect("out", sequences, 0o640)
}
