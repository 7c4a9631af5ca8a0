package ffmpeg_test

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var sample = flag.String("sample", "", "count the commands of testdata/everyday.txt that split: plan, or run to finish them too")

const sampleFiles = `mkdir p o
	ffmpeg -v error -f lavfi -i testsrc2=s=160x90:d=4 -f lavfi -i sine=d=4 -g 25 -preset veryfast in.mp4
	ffmpeg -v error -i in.mp4 -c copy in.mov -c copy in.mkv -c copy in.ts -c:v copy in.h264 in.avi in.wmv in.gif song.wav -t 2 p/%04d.png -s 16x16 -frames:v 1 logo.png
	printf '1\n00:00:00,500 --> 00:00:02,000\nHello\n' > s.srt
	printf "file 'in.mp4'\nfile 'in.mov'\n" > list.txt
	ffmpeg -v error -i in.mp4 -c:v libx264 -b:v 100k -pass 1 -an -f null -
	ffmpeg -v error -i in.mp4 -c:v libvpx-vp9 -b:v 100k -pass 1 -passlogfile vp9 -an -f null -
	ffmpeg -v error -i in.mp4 -c:v libx265 -b:v 100k -x265-params pass=1:log-level=0 -an -f null -
	ffmpeg -v error -i in.mp4 -vf vidstabdetect=result=shake.trf -f null - || true`

func TestMostEverydayCommandsSplit(t *testing.T) {
	if *sample == "" {
		t.Skip("it takes a minute; ask for it with -sample plan")
	}
	text, err := os.ReadFile("testdata/everyday.txt")
	must(t, err)
	dir, split, served, all := t.TempDir(), 0, 0, 0
	shell(t, dir, sampleFiles)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line[0] == '#' {
			continue
		}
		job, err := planned(t, dir, "ffmpeg "+line)
		if err == nil && *sample == "run" {
			err = runInPieces(t, job, []float64{0.5})
		}
		if all++; err == nil {
			split++
		} else {
			t.Logf("%.150s\n\t%v", line, err)
		}
		if err == nil && isServed(job) {
			served++
		}
		if job != nil {
			must(t, job.Close())
		}
		shell(t, dir, "rm -f out.* big.* small.* o/*")
	}
	if t.Logf("%d of %d split, %d of them with served frames", split, all, served); 100*split < 85*all {
		t.Error("that is under 85%")
	}
}
