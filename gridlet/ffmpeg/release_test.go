package ffmpeg

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"zing/descriptors"
	"zing/gridlet/driver"
	"zing/gridlet/plan/cmdline"
)

var record = flag.String("record", "", "record the logs of the ffmpeg on the PATH in testdata, under this name of its release")

// trials are commands, with what every release's log must be read as.
var trials = map[string]struct{ command, want string }{
	"seek": {
		"-ss 0.5 -i in.mp4 -vf scale=48:-2 -c:a copy out.mkv",
		"matroska video 0:0 at 0, libx264 1/25, 96x64 1/12800 25/1, uses 1 stills [], offset -6400, first 256, [{0:0 libx264} {0:1 }]",
	},
	"broadcast": {
		"-i in.ts -map 0:a -map 0:v -c:v ffv1 -c:a flac out.avi",
		"avi video 0:0 at 1, ffv1 1/25, 96x64 1/90000 25/1, uses 1 stills [], offset -133200, first 0, [{0:1 flac} {0:0 ffv1}]",
	},
	"overlay": {
		"-i in.mp4 -i logo.png -filter_complex overlay -an out.mp4",
		"mp4 video 0:0 at 0, libx264 1/25, 96x64 1/12800 25/1, uses 1 stills [1], offset 0, first 0, [{ libx264}]",
	},
}

func commandOf(t *testing.T, words string) *command {
	t.Helper()
	app, err := descriptors.NewLibrary("").App(Name)
	if err != nil {
		t.Fatal(err)
	}
	c, err := readCommand(driver.Request{Line: cmdline.Parse(&app.CommandLine, strings.Fields(words), nil), Rename: cmdline.Arg.Value})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func recordLogs(t *testing.T) {
	dir := t.TempDir()
	run := func(argv []string) []byte {
		command := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		command.Dir = dir
		log, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, log)
		}
		// The build's settings name folders of the machine.
		return regexp.MustCompile(`(?m)^  configuration:.*\n`).ReplaceAll(log, nil)
	}
	run(strings.Fields("ffmpeg -f lavfi -i testsrc2=s=96x64:d=1 -f lavfi -i sine=d=1:r=8000 -g 10 in.mp4 -map 0 -frames:v 1 logo.png"))
	run(strings.Fields("ffmpeg -i in.mp4 -itsoffset 0.3 -i in.mp4 -map 0:v -map 1:a -c copy in.ts"))
	for name, trial := range trials {
		c := commandOf(t, trial.command)
		if err := os.WriteFile(filepath.Join("testdata", *record+"-"+name+".log"), run(trialArgs(c, c.graph().text())), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEveryReleasesLogIsReadAlike(t *testing.T) {
	if *record != "" {
		recordLogs(t)
	}
	paths, _ := filepath.Glob("testdata/*.log")
	seen := map[string]bool{}
	for _, path := range paths {
		version, name, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ".log"), "-")
		data, err := os.ReadFile(path)
		log, c := newVerboseLog(), commandOf(t, trials[name].command)
		if err != nil || eachLine(bytes.NewReader(data), log.read) != nil {
			t.Fatalf("%s can't be read: %v", path, err)
		}
		found, err := readTrial(log, c)
		if err != nil {
			t.Errorf("%s: %v", path, err)
			continue
		}
		d, err := found.decoding(c, 0)
		first := slices.IndexFunc(d.Seen, func(pts int64) bool { return pts >= 0 })
		if err != nil || first < 0 {
			t.Errorf("%s has the frames %v: %v", path, d.Seen, err)
			continue
		}
		got := fmt.Sprintf("%s video %s at %d, %s %s, %dx%d %s %s, uses %d stills %v, offset %d, first %d, %v",
			found.muxer, found.video, found.place, found.mappings[found.place].encoder, found.timeBase, found.picture.width, found.picture.height,
			d.TimeBase, d.Rate, found.uses, found.stills, d.Offset, d.Seen[first], found.mappings)
		if got != trials[name].want {
			t.Errorf("%s:\ngot  %s\nwant %s", path, got, trials[name].want)
		}
		later := slices.ContainsFunc(releases, func(r release) bool { return r.name > found.release.name && r.name <= version })
		if seen[found.release.name] = true; found.release.name > version || later {
			t.Errorf("%s is taken for release %s", path, found.release.name)
		}
		// The rows' claims that a log can show.
		if found.release.threaded != bytes.Contains(data, []byte("Starting thread")) {
			t.Errorf("%s disagrees with its row about threads", path)
		}
	}
	for _, r := range releases {
		if !seen[r.name] {
			t.Errorf("no log of release %s is recorded", r.name)
		}
	}
	if _, err := releaseOf(59016); err == nil {
		t.Error("release 5.0 was accepted")
	}
}

func TestTimes(t *testing.T) {
	for text, want := range map[string]string{"90": "1m30s", "1:02.5": "1m2.5s", "1:00:00": "1h0m0s", "200ms": "200ms", "3.s": "3s", "0.0000019": "1µs"} {
		if got, err := parseTime(text); err != nil || got.String() != want {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
}
