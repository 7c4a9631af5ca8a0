package forms

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"zing/agent/api"
	"zing/descriptors"
)

func shippedService() Service { return Service{Library: descriptors.NewLibrary(""), Env: os.Environ()} }

func touch(t *testing.T, dir string, names ...string) (paths []string) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte("text\n"), 0o644) != nil {
			t.Fatal("can't write", path)
		}
		paths = append(paths, path)
	}
	return paths
}

func run(t *testing.T, dir string, argv ...string) {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, output)
	}
}

func TestEveryShippedPresetMakesItsOutput(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs every app")
	}
	// Each script writes a tiny input to the file $1.
	samples := map[string]string{
		"mp4": `ffmpeg -v error -f lavfi -i testsrc=s=64x64:d=0.1 -f lavfi -i sine=d=0.1 -pix_fmt yuv420p "$1"`,
		"png": `convert -size 32x32 gradient: "$1"`,
		"tif": `convert -size 32x32 gradient: -depth 8 "$1"`,
		"pov": `echo 'background { rgb 1 }' > "$1"`,
		"fa":  `printf '>a\nMKVLAAGIVGLLLAQWERTY\n' > "$1"`,
		"wav": `ffmpeg -v error -f lavfi -i sine=d=0.1 "$1"`,
		"pdf": `echo '%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 20 20]>> endobj
trailer <</Root 1 0 R>>' > "$1"`,
		"hmm": `printf '>a\nMKVLAAGIVGLLLAQWERTY\n' > extra && hmmbuild --amino -n a "$1" extra`,
		"txt": `echo text > "$1"`,
		"blend": `blender -b --python-expr 'import bpy, os; s = bpy.context.scene; s.render.engine = "CYCLES"; s.frame_end = 1
s.render.resolution_percentage = 1; s.cycles.samples = 1; s.cycles.use_denoising = False
bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("x.blend"))' && mv x.blend "$1"`,
	}
	// Each of these writes the further file that an app's form asks for.
	extras := map[string]string{
		"hmmscan": `hmmbuild --amino -n a extra "$1" && hmmpress extra`,
		"octave":  `echo 'imwrite(imread(argv(){1}), strrep(argv(){1}, ".png", "-out.png"))' > extra`,
	}
	service := shippedService()
	apps, err := service.Apps(nil)
	if err != nil || len(apps) < 10 {
		t.Fatalf("%d apps: %v", len(apps), err)
	}
	for _, app := range apps {
		t.Run(app.Name, func(t *testing.T) {
			t.Parallel()
			extension := append(app.Accepts, "txt")[0]
			input := filepath.Join(t.TempDir(), "-my file."+extension)
			run(t, filepath.Dir(input), "sh", "-c", samples[extension]+"\n"+extras[app.Name], "sh", input)
			extra := filepath.Join(filepath.Dir(input), "extra")
			for _, preset := range app.Presets {
				order := api.Order{App: app.Name, Preset: preset.Name, Paths: []string{input}, Values: map[string]string{"subject": input}}
				order.Values["profiles"], order.Values["script"], order.Values["sequences"] = extra, extra, extra
				if app.Name == "povray" {
					order.Values["size"] = "Draft"
				}
				made, err := service.Compose(order, nil)
				if err != nil {
					t.Fatal(preset.Name, err)
				}
				run(t, made[0].Dir, made[0].Argv...)
				for _, path := range []string{made[0].Origin.Output, input} {
					if _, err := os.Stat(path); err != nil {
						t.Errorf("after %q: %v", made[0].Argv, err)
					}
				}
			}
		})
	}
}

func TestOutputsGetFreeNames(t *testing.T) {
	in, out := t.TempDir(), t.TempDir()
	touch(t, in, "a.MP4", "deep/a.mkv", "notes.txt", ".hidden/b.mp4")
	touch(t, out, "a-small.mp4")
	order := api.Order{App: "ffmpeg", Preset: "Smaller for sharing", Paths: []string{in, filepath.Join(in, "a.MP4")}, Folder: out}
	made, err := shippedService().Compose(order, []string{filepath.Join(out, "a-small-2.mp4")})
	var names []string
	for _, submission := range made {
		names = append(names, submission.Argv[len(submission.Argv)-1])
	}
	if want := []string{"a-small-3.mp4", "a-small-4.mp4"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q (%v), want %q", names, err, want)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	paths := touch(t, t.TempDir(), "a.txt", "a.txt.xz", "a.png")
	text, picture := paths[:1], paths[2:]
	for want, order := range map[string]api.Order{
		"a.txt.xz is there already": {App: "xz", Preset: "Compress", Paths: text},
		"a.png is there already":    {App: "mogrify", Preset: "Convert", Paths: picture, Values: map[string]string{"kind": "PNG"}},
		"takes mp4, mkv":            {App: "ffmpeg", Preset: "AV1", Paths: text},
		"has no preset":             {App: "xz", Preset: "Other", Paths: text},
		"Radius in pixels":          {App: "imagemagick", Preset: "Blur", Paths: picture, Values: map[string]string{"sigma": "1 -write x"}},
		"there is no folder":        {App: "imagemagick", Preset: "Blur", Paths: picture, Folder: text[0]},
		"no such file":              {App: "xz", Preset: "Compress", Paths: []string{text[0] + "-gone"}},
	} {
		if _, err := shippedService().Compose(order, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
