package bench

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// project is real sources from Debian, with a makefile that compiles them.
type project struct {
	name string
	// unpack runs with $FROM at the unpacked packages, and leaves the sources in the current folder.
	unpack string
	// rules set SOURCES, COMPILER and FLAGS.
	rules string
	// files is how many are compiled, and target the share of the limit to reach, if any.
	files  int
	target float64
}

var newlib = project{
	name: "newlib's libm (C)", files: 280,
	unpack: `tar xf $FROM/usr/src/newlib/newlib-*.tar.xz --strip-components 2 --wildcards '*/newlib/libm' '*/newlib/libc/include'`,
	rules:  "SOURCES = $(wildcard libm/math/*.c libm/common/*.c)\nCOMPILER = gcc\nFLAGS = -O2 -g -w -Ilibm/common -Ilibc/include\n",
}

var googletest = project{
	name: "GoogleTest (C++)", files: 24, target: 93,
	unpack: `cp -r $FROM/usr/src/googletest/google* .`,
	rules: "SOURCES = $(filter-out %-all.cc,$(wildcard googletest/src/*.cc googlemock/src/*.cc googletest/samples/*_unittest.cc))\nCOMPILER = g++\n" +
		"FLAGS = -O1 -g -Igoogletest -Igoogletest/include -Igooglemock -Igooglemock/include -Igoogletest/samples\n",
}

const compileRules = `all: $(addsuffix .o,$(wordlist 1,%d,$(SOURCES)))
$(addsuffix .o,$(SOURCES)): %%.o: %%
	$(RUN) $(COMPILER) $(FLAGS) -MMD -c $< -o $@
`

// unpacked is where `make bench` puts distcc, icecream and the projects. Installing them would start their daemons.
func (s *session) unpacked(path string) string {
	return filepath.Join(filepath.Dir(s.zing), "rivals", path)
}

// compiler is a way to spread a build.
type compiler struct {
	name string
	// prefix stands before make.
	prefix string
	env    []string
	// daemons work for the submitter.
	daemons []*exec.Cmd
}

// buildRun is what one build took: in seconds, and in seconds of the submitter's processor.
type buildRun struct {
	wall, cpu float64
	sums      string
}

func (p *pool) make(c compiler, jobs int) (run buildRun, err error) {
	const products = `find . \( -name '*.o' -o -name '*.d' \) `
	if _, err := p.shell(products + "-delete"); err != nil {
		return run, err
	}
	before := processorTime(c.daemons)
	ran, err := p.shell(fmt.Sprintf("%s%s make -s -j%d", p.onBothCores(), c.prefix, jobs), c.env...)
	run = buildRun{wall: ran.wall, cpu: ran.cpu + processorTime(c.daemons) - before}
	sums, sumErr := p.shell(products + "| sort | xargs cksum | cksum")
	run.sums = sums.stdout
	return run, cmp.Or(err, sumErr)
}

// processorTime is the seconds that running processes have had, in all of their threads.
func processorTime(processes []*exec.Cmd) (seconds float64) {
	for _, process := range processes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", process.Process.Pid))
		for _, thread := range threads {
			text, _ := os.ReadFile(thread) // One that has ended counts for nothing.
			nanoseconds, _, _ := strings.Cut(string(text), " ")
			n, _ := strconv.ParseFloat(nanoseconds, 64)
			seconds += n / 1e9
		}
	}
	return seconds
}

func (j project) build(s *session) ([]figure, error) {
	if _, err := os.Stat(s.unpacked("")); err != nil {
		return nil, fmt.Errorf("%w; `make bench` unpacks it", err)
	}
	return s.withPool(s.pinnedPair().withoutApps(), func(p *pool) ([]figure, error) {
		files := max(s.scaled(j.files), 4)
		_, err := p.shell(j.unpack, "FROM="+s.unpacked(""))
		if err = cmp.Or(err, os.WriteFile(filepath.Join(p.work, "Makefile"), fmt.Appendf([]byte(j.rules), compileRules, files), 0o644)); err != nil {
			return nil, err
		}
		r := race{pool: p, project: j, files: files}
		if err := r.prepare(); err != nil {
			return nil, err
		}
		return s.middleOf(r.round)
	})
}

// race is one project's builds in all ways. They take turns, as the machine drifts by more than they differ.
type race struct {
	*pool
	project
	files        int
	ours, rivals []compiler
	// sums are those of the plain build's files.
	sums string
}

// prepare lets Zing learn the headers, and each of its rivals install what it needs.
func (r *race) prepare() error {
	plain, err := r.make(compiler{}, 2)
	if err != nil {
		return err
	}
	agent := []*exec.Cmd{r.me.agent}
	r.sums, r.ours = plain.sums, []compiler{{name: "`zing make`", prefix: "zing -q", daemons: agent}, {name: "`make CC='zing cc'`", env: []string{"RUN=zing -q"}, daemons: agent}}
	for _, start := range []func() (compiler, error){r.startDistcc, r.startIcecream} {
		rival, err := start()
		if err != nil {
			return err
		}
		r.rivals = append(r.rivals, rival)
	}
	_, err = r.makeWithZing(r.ours[0], buildJobs)
	return err
}

// round times each of Zing's builds next to a rival's, between two plain ones.
func (r *race) round() (figures []figure, err error) {
	ours, theirs := make([]buildRun, len(r.ours)), make([]buildRun, len(r.rivals))
	var errs []error
	timed := func(run buildRun, err error) buildRun {
		errs = append(errs, err)
		return run
	}
	limit := timed(r.make(compiler{}, 2)).wall
	theirs[0] = timed(r.make(r.rivals[0], buildJobs))
	for i, zing := range r.ours {
		ours[i] = timed(r.makeWithZing(zing, buildJobs))
	}
	theirs[1] = timed(r.make(r.rivals[1], buildJobs))
	limit = (limit + timed(r.make(compiler{}, 2)).wall) / 2
	for i, zing := range r.ours {
		away := timed(r.makeAway(zing))
		work := fmt.Sprintf("%s, %d files, two one-core donors with no compiler, %s", r.name, r.files, zing.name)
		figures = append(figures, shareOfLimit(work, ours[i].wall, limit, r.target))
		for at, rival := range r.rivals {
			each := func(run buildRun) float64 { return 1000 * run.cpu / float64(r.files) }
			figures = append(figures, figure{
				work: work + ", time", ours: fmt.Sprintf("%.2f s", ours[i].wall), reference: fmt.Sprintf("%s, %.2f s", rival.name, theirs[at].wall),
				value: ours[i].wall / theirs[at].wall, target: 1, unit: "×", atMost: true,
			}, figure{
				work: r.name + ", " + zing.name + ", the submitter's processor time for each remote compile", ours: fmt.Sprintf("%.1f ms", each(away)),
				reference: fmt.Sprintf("%s, %.1f ms", rival.name, each(theirs[at])), value: away.cpu / theirs[at].cpu, target: 0.5, unit: "×", atMost: true,
			})
		}
	}
	return figures, errors.Join(errs...)
}

// buildJobs is twice the donors' slots, as distcc's manual advises.
const buildJobs = 4

func (r *race) makeWithZing(zing compiler, jobs int) (buildRun, error) {
	run, err := r.make(zing, jobs)
	if err == nil && run.sums != r.sums {
		err = errors.New("the objects or dependency files differ from the plain build's")
	}
	return run, err
}

// makeAway builds with every compile on a donor.
func (r *race) makeAway(zing compiler) (away buildRun, err error) {
	// A sleeping call fills the submitter's slot, and two jobs leave none over for it.
	sleeper := r.zingOn(r.me, "-q", "sleep", "1200")
	if err := sleeper.Start(); err != nil {
		return away, err
	}
	defer stop(sleeper)
	time.Sleep(100 * time.Millisecond)
	// A compile comes back while its headers are yet to be learnt, and would then count in full.
	const mostBuilds = 3
	stayed := 0
	for range mostBuilds {
		if away, err = r.makeWithZing(zing, len(r.donors)); err == nil {
			stayed, err = r.callsThatStayed()
		}
		if err != nil || stayed == 0 {
			return away, err
		}
	}
	return away, fmt.Errorf("%d of %d compiles still ran on the submitter, so a remote one's cost is unknown", stayed, r.files)
}

// callsThatStayed counts those of the last job.
func (p *pool) callsThatStayed() (stayed int, err error) {
	listed, err := p.ask(p.me, "jobs", "--json")
	var jobs []struct {
		Peers []struct {
			Local    bool
			Gridlets int
		}
	}
	if err = errors.Join(err, json.Unmarshal([]byte(listed.stdout), &jobs)); err != nil || len(jobs) == 0 {
		return 0, err
	}
	for _, peer := range jobs[len(jobs)-1].Peers {
		if peer.Local {
			stayed += peer.Gridlets
		}
	}
	return stayed, nil
}
