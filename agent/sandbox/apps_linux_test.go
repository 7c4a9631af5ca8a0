package sandbox

import (
	"os"
	"strings"
	"testing"
)

func TestRealAppsWork(t *testing.T) {
	skipIfShort(t)
	apps := []struct{ program, script, want string }{
		{"ffmpeg", `printf '1\n00:00:00,000 --> 00:00:01,000\nHi\n' >s.srt
			ffmpeg -v error -f lavfi -i color=s=64x64:d=0.2 -vf subtitles=s.srt,signalstats,metadata=print:file=- o.mp4 |
			grep -c 'YMAX=16$'; test -s o.mp4 && echo made`, "0\nmade"},
		{"povray", `echo 'sphere{z*3,1 pigment{rgb 1}}' >s.pov; povray -D +W8 +H8 s.pov 2>log && test -s s.png && echo made`, "made"},
		{"blender", `blender -b --factory-startup --python-expr 'import bpy; bpy.ops.wm.save_as_mainfile(filepath="'"$PWD"'/s.blend")' >log 2>&1 &&
			test -s s.blend && echo made`, "made"},
		{"tesseract", `convert -size 300x80 xc:white -font DejaVu-Sans -pointsize 48 -annotate +20+55 Hello t.png && OMP_THREAD_LIMIT=1 tesseract t.png - 2>log`, "Hello"},
		{"blastp", `printf '>a\nMKVLAAGIVGLLLAQWERTYHHKDPNC\n' >q.fa; blastp -query q.fa -subject q.fa -outfmt '6 pident'`, "100.000"},
		{"python3", `python3 -c 'import subprocess, tempfile; tempfile.TemporaryFile(); subprocess.run(["echo", "ran"])'`, "ran"},
		{"tar", `mkdir d; echo 'echo ran' >d/s; chmod 750 d/s; touch -d @86400 d/s; ln -s s d/l; cp -a d e; tar cf - e | xz >e.txz
			rm -r e; tar xf e.txz; e/l >/dev/stdout; stat -c '%a %Y' e/s; cat <(echo piped)`, "ran\n750 86400\npiped"},
		{"timeout", `timeout 0.05 sleep 60; echo $?; sleep 60 & kill $!; wait $!; echo $?`, "124\n143"},
	}
	inBothModes(t, func(t *testing.T, mode string) {
		for _, app := range apps {
			t.Run(app.program, func(t *testing.T) {
				path, err := LookPath(app.program, os.Environ())
				must(t, err)
				printed, exit := shell(t, newBox(t, mode, Config{Programs: []string{path}}), app.script)
				if exit.Code != 0 || !strings.HasSuffix(printed, app.want) {
					t.Errorf("exit code %d and %q, want %q", exit.Code, printed, app.want)
				}
			})
		}
	})
}

func TestCheckFindsNamespaces(t *testing.T) {
	if mode, err := Check(t.Context(), t.TempDir()); mode != ModeNamespaces {
		t.Errorf("mode %q: %v", mode, err)
	}
}
