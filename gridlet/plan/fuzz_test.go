package plan_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/plan"
	"zing/gridlet/vet"
)

// Any words go through each shipped app's grammar and expressions, as a user's command and as a peer's.
func FuzzShippedApps(f *testing.F) {
	for _, command := range []string{
		"ffmpeg -y -ss 1:02.5 -i in -vf scale=2:2,fps=3 -c:v libx264 old", "convert in -blur 0x3 -resize 50% old", "povray +Iin +W9 +H9 +Oold",
		"xz -kf9 -T2 in", "blastp -query in -db in -out old", "blender -b in -s 1 -e 4 -a", "tesseract in old -l eng pdf", "pdftoppm -r 9 in old",
	} {
		f.Add(command)
	}
	library, dir := descriptors.NewLibrary(""), f.TempDir()
	for _, name := range []string{"in", "old"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600); err != nil {
			f.Fatal(err)
		}
	}
	f.Fuzz(func(t *testing.T, command string) {
		argv := strings.Split(command, " ")
		app, err := library.AppFor(argv[0])
		// Nothing outside the test's folder is looked at.
		if err != nil || strings.Contains(command, "/") || strings.Contains(command, "..") {
			return
		}
		for _, path := range plan.Outputs(library, argv, gridlet.Site{Dir: dir}) {
			if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
				t.Errorf("%q is said to be an output, and is no regular file", path)
			}
		}
		if vet.Permit(app, gridlet.Command{Argv: argv, Stdout: "../out"}) == nil {
			t.Error("a piece may write outside its folder")
		}
	})
}
