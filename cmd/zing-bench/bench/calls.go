package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// addedMilliseconds is the most that Zing may add to a call that stays here.
const addedMilliseconds = 4

func callRows() []row {
	return []row{
		{"call-here", (*session).callsHere},
		{"build-c", newlib.build},
		{"build-c++", googletest.build},
		{"xargs-photos", median(photos(2400, 1600).run)},
		{"xargs-large-photos", median(photos(4000, 3000).run)},
		{"ocrmypdf", median(scannedPages.run)},
	}
}

// shell runs a line on the submitter, with Zing on its PATH.
func (p *pool) shell(line string, env ...string) (outcome, error) {
	cmd := p.me.command("bash", "-eo", "pipefail", "-c", line)
	cmd.Env = slices.Concat(cmd.Environ(), []string{"ZING_HOME=" + p.me.home, "PATH=" + filepath.Dir(p.zing) + ":" + os.Getenv("PATH")}, env)
	return p.timed(cmd, p.work)
}

func (s *session) callsHere() ([]figure, error) {
	return s.withPool(s.pinnedPair().withoutApps(), func(p *pool) (figures []figure, err error) {
		count := s.scaled(1000)
		for _, call := range []struct{ name, command string }{{"of any program", "/bin/true"}, {"of a described app", "gzip -c /etc/passwd"}} {
			loop := fmt.Sprintf("for n in $(seq %d); do $RUN %s; done > /dev/null", count, call.command)
			plain, err := p.shell(loop, "RUN=")
			ours, ourErr := p.shell(loop, "RUN=zing")
			if err = cmp.Or(err, ourErr); err != nil {
				return figures, err
			}
			each := func(ran outcome) float64 { return 1000 * ran.wall / float64(count) }
			figures = append(figures, figure{
				work: "A call " + call.name + " that stays here, time added", ours: fmt.Sprintf("%.1f ms", each(ours)),
				reference: fmt.Sprintf("the plain command, %.1f ms", each(plain)), value: each(ours) - each(plain), target: addedMilliseconds, unit: " ms", atMost: true,
			})
		}
		return figures, nil
	})
}

// manyCalls is a program that makes many calls. Its limit is the same line with two at once on both cores,
// before and after, as the machine drifts by more than Zing costs.
type manyCalls struct {
	name  string
	count int
	// prepare makes $N inputs. line runs $JOBS at once, with shims on its PATH or not, and prints a sum of what it made.
	prepare, line string
}

// photos differ, or a donor would need only the first.
func photos(width, height int) manyCalls {
	return manyCalls{
		name: fmt.Sprintf("`xargs -P` over %%d photos of %.0f megapixels", float64(width*height)/1e6), count: 200,
		prepare: fmt.Sprintf(`convert -seed 1 -size %dx%d plasma: photo.ppm; seq $N | xargs -P2 -I{} convert photo.ppm -roll +{}1+{} -quality 92 {}.in.jpg`, width, height),
		line:    `ls *.in.jpg | xargs -P$JOBS -I{} convert {} -resize 50% -quality 85 {}.out.jpg; cat *.out.jpg | cksum; rm *.out.jpg`,
	}
}

var scannedPages = manyCalls{
	name: "OCRmyPDF on %d pages", count: 40,
	prepare: `for n in $(seq 100 $((99 + N))); do
		convert -size 1700x2200 xc:white -pointsize 36 -annotate +80+120 "$(seq -f "This is line %g of page $n, which a scanner has read for the archive." 45)" -depth 8 $n.png
	done; img2pdf *.png -o scan.pdf; rm *.png`,
	line: `ocrmypdf -q -j$JOBS --output-type pdf --optimize 0 scan.pdf out.pdf; pdftotext out.pdf - | cksum; rm out.pdf`,
}

func (m manyCalls) run(s *session) ([]figure, error) {
	return s.withPool(s.oneHelper().withoutApps(), func(p *pool) ([]figure, error) {
		count := s.scaled(m.count)
		if _, err := p.shell(m.prepare, "N="+strconv.Itoa(count)); err != nil {
			return nil, err
		}
		limit, err := p.shell(p.onBothCores()+m.line, "JOBS=2")
		if err != nil {
			return nil, err
		}
		ours, err := p.shell("PATH=$(zing shim):$PATH; "+m.line, "JOBS=4")
		if err == nil && ours.stdout != limit.stdout {
			err = fmt.Errorf("the results differ: %s and %s", strings.TrimSpace(ours.stdout), strings.TrimSpace(limit.stdout))
		}
		if err != nil {
			return nil, err
		}
		again, err := p.shell(p.onBothCores()+m.line, "JOBS=2")
		return []figure{shareOfLimit(fmt.Sprintf(m.name, count)+", one core and a donor with no apps, cold", ours.wall, (limit.wall+again.wall)/2, 90)}, err
	})
}

// onBothCores starts a line that is held to the two cores that a row's machines have between them.
func (p *pool) onBothCores() string {
	return fmt.Sprintf("taskset -pc %d,%d $$ > /dev/null; ", p.cores[0], p.cores[1])
}

func shareOfLimit(work string, seconds, limit, target float64) figure {
	return figure{
		work: work, ours: fmt.Sprintf("%.2f s", seconds), reference: fmt.Sprintf("two at once on both cores, %.2f s", limit),
		value: 100 * limit / seconds, target: target, unit: "%",
	}
}
