package bench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"zing/gridlet"
)

// folder is a drop of like files, and the preset for them.
type folder struct {
	title, preset, extension string
	files                    int
	// make writes the file $1, and plain is the preset's command for $1 on one thread.
	make, plain string
}

var (
	photoFolder = folder{
		"photos of 6 megapixels", "resize", "jpg", 200,
		`convert -size 750x500 -seed 1 plasma: -resize 400% -attenuate 0.3 +noise Gaussian -quality 90 "$1"`,
		`MAGICK_THREAD_LIMIT=1 convert "$1" -auto-orient -resize '2048x2048>' "plain/${1##*/}"`,
	}
	clipFolder = folder{
		"clips of 5 s", "smaller-for-sharing", "mp4", 20,
		`ffmpeg -v error -f lavfi -i testsrc2=s=1280x720:d=5,noise=alls=8:allf=t -f lavfi -i sine=d=5 -preset veryfast "$1"`,
		`ffmpeg -v error -i "$1" -vf 'scale=-2:min(720\, trunc(ih/2)*2)' -c:v libx264 -crf 26 -pix_fmt yuv420p -c:a aac -movflags +faststart "plain/${1##*/}"`,
	}
)

// dropped times the job that the desktop app makes of the folder. Its limit is the plain commands, half on each core.
func (f folder) dropped(s *session) ([]figure, error) {
	return s.withPool(s.pinnedPair(), func(p *pool) ([]figure, error) {
		names, err := f.fill(s, p.work)
		if err != nil {
			return nil, err
		}
		var halves sync.WaitGroup
		var ran [2]outcome
		var errs [2]error
		for i, half := range slices.Collect(slices.Chunk(names, len(names)/2)) {
			argv := onCore(s.cores[i], append([]string{"sh", "-ec", `each() { ` + f.plain + `; }; for file; do each "$file"; done`, "sh"}, half...))
			halves.Go(func() { ran[i], errs[i] = s.timed(exec.Command(argv[0], argv[1:]...), p.work) })
		}
		halves.Wait()
		// An agent tests an app before it first offers it, which is no part of a job's time.
		_, err = p.ask(p.me, "batch", "--remote-only", "--to", "warm", f.preset, names[0], names[1])
		if err := errors.Join(err, errs[0], errs[1]); err != nil {
			return nil, err
		}
		took, err := p.ask(p.me, "batch", "--remote-only", f.preset, "in")
		if err != nil {
			return nil, err
		}
		work := fmt.Sprintf("A folder of %d %s (%s), two one-core donors", len(names), f.title, strings.ReplaceAll(f.preset, "-", " "))
		return []figure{ofLimit(work, took.wall, (ran[0].wall+ran[1].wall)/2, len(names), 90)}, nil
	})
}

// fill makes an even number of files.
func (f folder) fill(s *session, dir string) (names []string, err error) {
	sample := "sample." + f.extension
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "in"), 0o755), os.Mkdir(filepath.Join(dir, "plain"), 0o755)); err != nil {
		return nil, err
	}
	_, err = s.timed(exec.Command("sh", "-c", f.make, "sh", sample), dir)
	for i := 0; err == nil && i < 2*s.scaled(f.files/2); i++ {
		names = append(names, fmt.Sprintf("in/%03d.%s", i, f.extension))
		err = gridlet.Duplicate(filepath.Join(dir, sample), filepath.Join(dir, names[i]))
	}
	return names, err
}
