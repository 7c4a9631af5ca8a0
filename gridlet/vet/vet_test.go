package vet_test

import (
	"os"
	"strings"
	"testing"

	"zing/agent/sandbox"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/vet"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func shippedApp(t *testing.T, name string) *descriptors.App {
	t.Helper()
	app, err := descriptors.NewLibrary("").App(name)
	if err != nil {
		t.Fatal(err)
	}
	return app
}

func TestDonorsRunOnlyWhatTheirDescriptorAllows(t *testing.T) {
	for _, c := range []struct{ app, argv, env, stdout, refusal string }{
		{app: "xz", argv: "xz -6 -k -T2 part0"},
		{app: "gzip", argv: "gzip -k 0/-odd:name"},
		{app: "tesseract", argv: "tesseract part0.tif out --tessdata-dir tessdata", env: "OMP_THREAD_LIMIT=1"},
		{app: "mogrify", argv: "mogrify -negate part0.png", env: "OMP_NUM_THREADS=4"},
		{app: "xz", argv: "", refusal: "not one of"},
		{app: "xz", argv: "sh part0", refusal: "not one of"},
		{app: "xz", argv: "./xz part0", refusal: "not one of"},
		{app: "xz", argv: "xz --files=list", refusal: "not known"},
		{app: "xz", argv: "xz -d part0", refusal: "may not use"},
		{app: "xz", argv: "xz /data/file", refusal: "own folder"},
		{app: "xz", argv: "xz a/../../file", refusal: "own folder"},
		{app: "xz", argv: "xz http://host/file", refusal: "own folder"},
		{app: "xz", argv: "xz part0", stdout: "../file", refusal: "own folder"},
		{app: "xz", argv: "xz part0", env: "XZ_OPT=-9", refusal: "may not set"},
		{app: "tesseract", argv: "tesseract part0.tif out", env: "OMP_THREAD_LIMIT=9", refusal: "may not set"},
		{app: "tesseract", argv: "tesseract part0.tif /data/out", refusal: "own folder"},
		{app: "mogrify", argv: "mogrify part0.png", env: "OMP_NUM_THREADS=/a", refusal: "may not set"},
		{app: "povray", argv: "povray more.ini", refusal: "can't be followed"},
		{app: "blender", argv: "blender -b s.blend --python-expr print(1)", refusal: "may not use"},
		{app: "blender", argv: "blender -b s.blend -f 1", env: "ZING_PIECE=print(1)", refusal: "may not set"},
	} {
		err := vet.Permit(shippedApp(t, c.app), gridlet.Command{Argv: strings.Fields(c.argv), Env: strings.Fields(c.env), Stdout: c.stdout})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s %s: got %v, want %q", c.env, c.argv, err, c.refusal)
		}
	}
}

func TestProgressIsReadFromOneLine(t *testing.T) {
	povray := shippedApp(t, "povray")
	if figure, ok := vet.Progress(povray, []byte("Rendered 1024 of 4096 pixels (25%)")); !ok || figure != 25 {
		t.Errorf("got %v, %v", figure, ok)
	}
	for _, app := range []*descriptors.App{povray, shippedApp(t, "xz")} {
		if figure, ok := vet.Progress(app, []byte("25")); ok {
			t.Errorf("%s has come to %v", app.Name, figure)
		}
	}
}

func TestAFingerprintIsTheProbesAnswer(t *testing.T) {
	probe := func(printed string) (string, error) {
		step := descriptors.ProbeStep{Command: descriptors.Command{Run: []descriptors.Template{"cat", "f"}}, Expect: []descriptors.Regex{`version \d`}}
		app := &descriptors.App{Probe: descriptors.Probe{Files: descriptors.Named[string]{{Name: "f", Value: printed}}, Steps: []descriptors.ProbeStep{step}}}
		return vet.Probe(t.Context(), app, "cat", sandbox.Runner{Env: os.Environ()}, t.TempDir())
	}
	first, err := probe("version 1, on Monday")
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := probe("version 1, on Tuesday"); again != first {
		t.Error("what the probe doesn't expect changed the fingerprint")
	}
	if other, err := probe("version 2"); err != nil || other == first {
		t.Errorf("another version has the fingerprint %q (%v)", other, err)
	}
	if _, err := probe("segmentation fault"); err == nil {
		t.Error("a wrong answer passed")
	}
}
