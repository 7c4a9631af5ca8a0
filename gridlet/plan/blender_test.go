package plan_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"zing/gridlet"
	"zing/gridlet/plan"
	"zing/gridlet/plan/difftest"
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
	d.site.Env = []string{"XDG_CONFIG_HOME=" + d.at("config"), "PATH=" + os.Getenv("PATH")}
}

const addOn = `folder = bpy.utils.user_resource("SCRIPTS", path="addons", create=True)
open(folder + "/mover.py", "w").write("bl_info = {'name': 'M', 'blender': (3, 0, 0)}\ndef register(): pass\ndef unregister(): pass")
bpy.utils.refresh_script_paths(); bpy.ops.preferences.addon_enable(module="mover"); bpy.ops.wm.save_userpref()`

func TestRendersThatAreNotSplit(t *testing.T) {
	for _, c := range []struct {
		why, script string
		action      plan.Action
	}{
		{"lost.png, which is missing", `texture("//lost.png", "FILE")`, plan.Refuse},
		{"time limit", "scene.cycles.time_limit = 1", plan.RunHere},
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

func TestOutsideAViewAUsersScriptIsNeverRunAsCode(t *testing.T) {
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
	d.blender(`scene.use_nodes = scene.view_layers[0].use_pass_z = True
scene.node_tree.links.new(scene.node_tree.nodes["Render Layers"].outputs["Depth"], scene.node_tree.nodes["Composite"].inputs[0])`)
	if job, _ := d.job("blender -b s.blend -o //f -f 1"); job.Outline().Units != 1 {
		t.Errorf("a still that is made from its depth has %d units", job.Outline().Units)
	}
}

// scripted plans a render that needs a view.
func (d *fixture) scripted(script string) plan.Decision {
	argv := []string{"blender", "-b", "s.blend", "--python-expr", "import bpy, random\n" + script, "-o", "//f#", "-a"}
	return d.decide("", plan.Request{Argv: argv, Share: true, View: true})
}

func TestAScriptThatActsOutsideTheSceneRunsWhole(t *testing.T) {
	d := newFixture(t)
	d.blender("")
	for script, why := range map[string]string{
		"try: open('log', 'a')\nexcept OSError: pass": "writes " + d.at("log"),
		"bpy.ops.render.render()":                     "renders by itself",
	} {
		if decision := d.scripted(script); decision.Action != plan.RunHere || !strings.Contains(decision.Why, why) {
			t.Errorf("%q: %+v", script, decision)
		}
	}
	d.expectOnly("in", "s.blend")
}

func TestNoFrameIsPlacedIfAScriptIsRandomOrKeepsState(t *testing.T) {
	for name, script := range map[string]string{
		"random": "bpy.data.meshes[0].vertices[0].co.x = random.random()",
		"state":  "def move(scene, *_): scene.camera.location.x += 1\nbpy.app.handlers.frame_change_pre.append(move)",
	} {
		t.Run(name, func(t *testing.T) {
			d := newFixture(t)
			d.blender("")
			job, err := d.scripted(script).SplitJob()
			d.must(err)
			_, err = difftest.Drive(t.Context(), job, shippedApp(t, "blender"), []gridlet.Span{unit(0), unit(1)}, runner, t.TempDir())
			if d.must(job.Close()); err == nil || !strings.Contains(err.Error(), "does not start alike") {
				t.Errorf("got %v", err)
			}
			d.expectOnly("in", "s.blend")
		})
	}
}

const addOnWithKey = `folder = bpy.utils.user_resource("SCRIPTS", path="addons", create=True)
open(folder + "/mover.py", "w").write("""import bpy
bl_info = {'name': 'M', 'blender': (3, 0, 0)}
class Settings(bpy.types.AddonPreferences):
    bl_idname = 'mover'
    api_key: bpy.props.StringProperty()
register, unregister = bpy.utils.register_classes_factory([Settings])""")
bpy.utils.refresh_script_paths(); bpy.ops.preferences.addon_enable(module="mover")
bpy.context.preferences.addons["mover"].preferences.api_key = "1234"; bpy.ops.wm.save_userpref()`

func TestDonorsMayReadTheUsersAddOnsButNotTheirHistoryOrKeys(t *testing.T) {
	for name, setUp := range map[string]string{"no key": addOn, "a key": addOnWithKey} {
		t.Run(name, func(t *testing.T) {
			d := newFixture(t)
			d.blender(setUp)
			job, err := d.decide("blender -b s.blend -o //f# -a", plan.Request{Share: true, View: true}).SplitJob()
			d.must(err)
			files := job.(gridlet.Viewer).ViewSpec().With
			has := func(ending string) bool {
				return slices.ContainsFunc(files, func(file string) bool { return strings.HasSuffix(file, ending) })
			}
			if !has("/addons/mover.py") || has("/config/userpref.blend") != (setUp == addOn) || has("/config") || !strings.Contains(job.Outline().HereOnly, "the add-on mover") {
				t.Errorf("they may read %q, since %s", files, job.Outline().HereOnly)
			}
			d.must(job.Close())
		})
	}
}
