package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// oneThread is the fastest way for an app to use one core.
const oneThread = "OMP_THREAD_LIMIT=1"

// A workload is a plain command whose running time is in proportion to a number of units.
type workload struct {
	name, title string
	command     string
	// probe is a number of units that takes a second or so.
	probe int
	// inView means that donors must allow members' programs.
	inView bool
	// target, if set, is its own share of the limit on two donors, in percent, for the median of several runs.
	target float64
	// generate writes inputs, and script, if set, makes more. It has the number of units as $N,
	// and a folder that lasts for the whole run as $KEPT.
	generate func(dir string, units int) error
	script   string
	// chunks prepares fixed chunks as a user of GNU parallel would, and returns its arguments.
	chunks func(p *pool, dir string, units, count int) ([]string, error)
}

var x264 = &workload{
	name: "x264", title: "x264", probe: 50, chunks: filmChunks,
	command: "ffmpeg -v error -y -i in.mp4 -c:v libx264 -preset slow out.mp4",
	script: `test -e "$KEPT/clip.mp4" || ffmpeg -v error -f lavfi -i testsrc2=s=640x360:d=4,noise=alls=6:allf=t \
	-c:v libx264 -preset veryfast -crf 19 -g 25 -bf 0 "$KEPT/clip.mp4"
ffmpeg -v error -y -stream_loop -1 -i "$KEPT/clip.mp4" -frames:v $N -c copy in.mp4`,
}

const pictureRows = 2048

// The picture grows in width only, so that every size has the same cheap and costly rows.
var povray = &workload{
	name: "povray", title: "POV-Ray", probe: 32, chunks: pictureChunks,
	command: "povray +Iscene.pov +W$N +H" + strconv.Itoa(pictureRows) + " -D +Oout.png",
	script: `cat > scene.pov <<END
#version 3.7;
global_settings { assumed_gamma 1 }
camera { location <0, 5, -8> look_at 0 right x*1.5 }
light_source { <5, 9, -6> rgb 1 area_light 2*x, 2*z, 7, 7 }
plane { y, -1 pigment { granite } finish { reflection 0.1 } }
#for (I, -3, 3) #for (J, -2, 2)
sphere { <1.6*I, -0.4, 1.6*J>, 0.6 pigment { rgb <0.5 + I/7, 0.6, 0.5 + J/5> } finish { reflection 0.3 phong 1 } }
#end #end
END`,
}

// prepare makes a workload's inputs in a folder, and returns its command.
func (s *session) prepare(w *workload, dir string, units int) ([]string, error) {
	err := os.MkdirAll(dir, 0o700)
	if err == nil && w.generate != nil {
		err = w.generate(dir, units)
	}
	if err == nil && w.script != "" {
		_, err = s.timed(exec.Command("env", "N="+strconv.Itoa(units), "KEPT="+s.scratch, "sh", "-ec", w.script), dir)
	}
	var argv []string
	for _, word := range strings.Fields(strings.ReplaceAll(w.command, "$N", strconv.Itoa(units))) {
		names := []string{word}
		if strings.Contains(word, "*") {
			names, _ = fs.Glob(os.DirFS(dir), word) // with none, the command fails
		}
		argv = append(argv, names...)
	}
	return argv, err
}

// plain prepares a job once for each core, and runs the plain command on all of them at once.
func (s *session) plain(w *workload, units int, cores []int) ([]outcome, error) {
	top, err := os.MkdirTemp(s.scratch, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(top)
	var argv []string
	for _, core := range cores {
		if argv, err = s.prepare(w, filepath.Join(top, strconv.Itoa(core)), units); err != nil {
			return nil, err
		}
	}
	outcomes, errs := make([]outcome, len(cores)), make([]error, len(cores))
	var running sync.WaitGroup
	for i, core := range cores {
		running.Go(func() {
			cmd := exec.Command("env", append([]string{oneThread}, onCore(core, argv)...)...)
			outcomes[i], errs[i] = s.timed(cmd, filepath.Join(top, strconv.Itoa(core)))
		})
	}
	running.Wait()
	return outcomes, errors.Join(errs...)
}

// units is the size of job that takes one core about so many seconds at full scale.
// It is a multiple of 6, so that halves and thirds are exact.
func (s *session) units(w *workload, seconds float64) (int, error) {
	if s.unitCosts[w.name] == 0 {
		// The difference between two sizes leaves out the app's start.
		small, err := s.plain(w, w.probe, s.cores[:1])
		if err != nil {
			return 0, err
		}
		large, err := s.plain(w, 3*w.probe, s.cores[:1])
		if err != nil {
			return 0, err
		}
		s.unitCosts[w.name] = max(large[0].cpu-small[0].cpu, large[0].cpu/3) / float64(2*w.probe)
	}
	return 6 * int(math.Ceil(seconds*s.scale/s.unitCosts[w.name]/6)), nil
}

// limit is the least time for a job on two cores: that of two plain commands at once, each with half of it.
func (s *session) limit(w *workload, units int) (float64, error) {
	key := fmt.Sprint(w.name, units)
	if s.limits[key] == 0 {
		halves, err := s.plain(w, units/2, s.cores[:2])
		if err != nil {
			return 0, err
		}
		s.limits[key] = 2 / (1/halves[0].wall + 1/halves[1].wall)
	}
	return s.limits[key], nil
}

// filmChunks cuts at keyframes. Joining the results is left out, in GNU parallel's favour.
func filmChunks(p *pool, dir string, frames, count int) ([]string, error) {
	var cuts []string
	for i := 1; i < count; i++ {
		cuts = append(cuts, strconv.Itoa(max(frames*i/count-12, i))) // so that the next keyframe is the nearest
	}
	split := exec.Command("ffmpeg", "-v", "error", "-i", "in.mp4", "-c", "copy", "-f", "segment",
		"-segment_frames", strings.Join(cuts, ","), "-reset_timestamps", "1", "chunk%03d.mp4")
	if _, err := p.timed(split, dir); err != nil {
		return nil, err
	}
	names, err := fs.Glob(os.DirFS(dir), "chunk???.mp4")
	return append([]string{"--trc", "{.}.out.mp4", "ffmpeg -v error -i {} -c:v libx264 -preset slow {.}.out.mp4", ":::"}, names...), err
}

func pictureChunks(_ *pool, _ string, width, count int) ([]string, error) {
	render := fmt.Sprintf("povray +Iscene.pov +W%d +H%d -D +WT1 +SR{1} +ER{2} +Ostrip{1}.png", width, pictureRows)
	firsts, lasts := []string{":::"}, []string{":::+"}
	for i := range count {
		firsts = append(firsts, strconv.Itoa(pictureRows*i/count+1))
		lasts = append(lasts, strconv.Itoa(pictureRows*(i+1)/count))
	}
	firsts[1] = "0" // POV-Ray reads a first row of 1 as the fraction 1
	return slices.Concat([]string{"--basefile", "scene.pov", "--return", "strip{1}.png", render}, firsts, lasts), nil
}
