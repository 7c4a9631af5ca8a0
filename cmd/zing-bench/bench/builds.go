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
	"syscall"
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
		limit, err := p.make(compiler{}, 2)
		if err != nil {
			return nil, err
		}
		var forms []zingBuild
		for _, form := range []compiler{{name: "`zing make`", prefix: "zing -q"}, {name: "`make CC='zing cc'`", env: []string{"RUN=zing -q"}}} {
			ours, err := p.makeWithZing(form, limit.sums, files)
			if err != nil {
				return nil, err
			}
			forms = append(forms, ours)
		}
		work := fmt.Sprintf("%s, %d files, two one-core donors with no compiler", j.name, files)
		again, err := p.make(compiler{}, 2) // The machine drifts.
		if err != nil {
			return nil, err
		}
		var figures []figure
		for _, ours := range forms {
			figures = append(figures, shareOfLimit(work+", "+ours.form, ours.wall, (limit.wall+again.wall)/2, j.target))
		}
		for _, start := range []func() (compiler, error){p.startDistcc, p.startIcecream} {
			rival, err := start()
			if err != nil {
				return figures, err
			}
			theirs, err := p.make(rival, buildJobs)
			if err != nil {
				return figures, err
			}
			theirCPU := theirs.cpu / float64(files)
			for _, ours := range forms {
				figures = append(figures, figure{
					work: work + ", " + ours.form + ", time", ours: fmt.Sprintf("%.2f s", ours.wall), reference: fmt.Sprintf("%s, %.2f s", rival.name, theirs.wall),
					value: ours.wall / theirs.wall, target: 1, unit: "×", atMost: true,
				}, figure{
					work: j.name + ", " + ours.form + ", the submitter's processor time for each remote compile", ours: fmt.Sprintf("%.1f ms", 1000*ours.remoteCPU),
					reference: fmt.Sprintf("%s, %.1f ms", rival.name, 1000*theirCPU), value: ours.remoteCPU / theirCPU, target: 0.5, unit: "×", atMost: true,
				})
			}
		}
		return figures, nil
	})
}

// buildJobs is twice the donors' slots, as distcc's manual advises.
const buildJobs = 4

// zingBuild is a build through Zing, as typed in one form.
type zingBuild struct {
	buildRun
	form      string
	remoteCPU float64
}

// makeWithZing times a warm build, and finds the processor time for each compile in one that leaves all to the donors.
func (p *pool) makeWithZing(zing compiler, sums string, files int) (ours zingBuild, err error) {
	ours.form, zing.daemons = zing.name, []*exec.Cmd{p.me.agent}
	build := func(jobs int) (buildRun, error) {
		run, err := p.make(zing, jobs)
		if err == nil && run.sums != sums {
			err = errors.New("the objects or dependency files differ from the plain build's")
		}
		return run, err
	}
	for range 2 {
		if ours.buildRun, err = build(buildJobs); err != nil {
			return ours, err
		}
	}
	// A sleeping call fills the submitter's slot, and two jobs leave none over for it.
	sleeper := p.zingOn(p.me, "-q", "sleep", "1200")
	if err := sleeper.Start(); err != nil {
		return ours, err
	}
	defer stop(sleeper)
	time.Sleep(100 * time.Millisecond)
	// A compile comes back while its headers are yet to be learnt, and would then count in full.
	const mostBuilds = 3
	for range mostBuilds {
		away, err := build(len(p.donors))
		stayed, listErr := p.callsThatStayed()
		if err = cmp.Or(err, listErr); err != nil {
			return ours, err
		} else if stayed == files {
			return ours, errors.New("no compile left the submitter, so there is no remote one to measure")
		}
		if ours.remoteCPU = away.cpu / float64(files); stayed == 0 {
			break
		}
		fmt.Fprintf(os.Stderr, "%d of %d compiles ran on the submitter\n", stayed, files)
	}
	return ours, nil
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

// serve starts a daemon in a machine's namespace, until the row ends.
func (p *pool) serve(m *machine, env []string, argv ...string) (*exec.Cmd, error) {
	server := m.command(argv...)
	server.Env, server.SysProcAttr = append(server.Environ(), env...), &syscall.SysProcAttr{Setpgid: true}
	if err := server.Start(); err != nil {
		return nil, err
	}
	p.later(func() error {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL) // It may have ended by itself.
		_ = server.Wait()
		return nil
	})
	return server, nil
}

// publicFolder is one that the daemons can use once they have become nobody.
func (p *pool) publicFolder() (string, error) {
	dir, err := os.MkdirTemp("", "zb")
	if err != nil {
		return "", err
	}
	p.later(func() error { return os.RemoveAll(dir) })
	return dir, os.Chmod(dir, 0o777)
}

// awaitRemote returns once a rival's compiles reach a donor. Its log must then hold the text.
func (p *pool) awaitRemote(c compiler, debug, text string) error {
	return p.until("remote compile by "+c.name, func() error {
		_, err := p.shell(`echo 'int x;' > probe.c; $RUN gcc -c probe.c > probe.log 2>&1 || true; rm -f probe.o; grep -qi "$TEXT" probe.log || { cat probe.log; false; }`,
			append([]string{debug, "TEXT=" + text}, c.env...)...)
		return err
	})
}

func (p *pool) startDistcc() (compiler, error) {
	dir, err := p.publicFolder()
	hosts := ""
	for _, m := range p.donors {
		if hosts += m.address + "/2 "; err == nil {
			_, err = p.serve(m, []string{"TMPDIR=" + dir}, p.unpacked("usr/bin/distccd"), "--daemon", "--no-detach", "--log-stderr", "--user", "nobody", "--nice", "0",
				"--jobs", "2", "--enable-tcp-insecure", "--listen", m.address, "--allow", p.me.address)
		}
	}
	c := compiler{name: "distcc", env: []string{"RUN=" + p.unpacked("usr/bin/distcc"), "DISTCC_HOSTS=" + hosts, "DISTCC_DIR=" + dir, "DISTCC_FALLBACK=0", "DISTCC_BACKOFF_PERIOD=0"}}
	if err != nil {
		return c, err
	}
	return c, p.awaitRemote(c, "DISTCC_VERBOSE=1", "compile probe.c on .* completed ok")
}

func (p *pool) startIcecream() (c compiler, err error) {
	dir, err := p.publicFolder()
	if err != nil {
		return c, err
	}
	_, err = p.shell(`cd "$DIR"; "$CREATE" --gcc "$(command -v gcc)" "$(command -v g++)"; mv *.tar.* compiler.tar.gz`, "DIR="+dir, "CREATE="+p.unpacked("usr/lib/icecc/icecc-create-env"))
	if err == nil {
		_, err = p.serve(p.donors[0], nil, p.unpacked("usr/sbin/icecc-scheduler"), "--user-uid", "nobody")
	}
	socket := func(m *machine) string { return "ICECC_TEST_SOCKET=" + filepath.Join(dir, m.address+".socket") }
	c = compiler{name: "icecream", env: []string{"RUN=" + p.unpacked("usr/bin/icecc"), "ICECC_VERSION=" + dir + "/compiler.tar.gz", socket(p.me)}}
	for _, m := range p.machines() {
		argv := []string{p.unpacked("usr/sbin/iceccd"), "-u", "nobody", "--nice", "0", "-s", p.donors[0].address, "-N", m.address, "-b", filepath.Join(dir, m.address), "-m", "2"}
		if m == p.me {
			argv = append(argv[:len(argv)-1], "0", "--no-remote")
		}
		var daemon *exec.Cmd
		if err == nil {
			daemon, err = p.serve(m, []string{socket(m)}, argv...)
		}
		if m == p.me {
			c.daemons = append(c.daemons, daemon)
		}
	}
	// Each donor installs the compiler with its first file, which the timed build should not pay for.
	for _, m := range p.donors {
		if one := c; err == nil {
			one.env = append([]string{"ICECC_PREFERRED_HOST=" + m.address}, c.env...)
			err = p.awaitRemote(one, "ICECC_DEBUG=debug", "Have to use host "+m.address)
		}
	}
	return c, err
}
