package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const gigabit = 1e9

// withoutApps gives a layout's donors nothing but Zing, so that they run the submitter's programs.
func (l layout) withoutApps() layout {
	l.bare, l.allow = true, []string{"--any"}
	return l
}

// bareMachine is a prefix that shows a command only Zing, its home and the shell with which it tests the sandbox.
func (p *pool) bareMachine(m *machine) []string {
	argv := []string{"bwrap", "--die-with-parent", "--cap-add", "ALL", "--tmpfs", "/", "--tmpfs", "/tmp", "--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc",
		"--ro-bind", "/sys", "/sys", "--ro-bind", p.zing, p.zing, "--bind", m.home, m.home, "--chdir", "/"}
	libraries, _ := exec.Command("ldd", "/bin/sh").Output() // A static shell has none.
	for _, path := range append(strings.Fields(string(libraries)), "/bin/sh") {
		if filepath.IsAbs(path) {
			argv = append(argv, "--ro-bind", path, path)
		}
	}
	return argv
}

func (s *session) viewFilm() ([]figure, error) {
	return s.withJob(x264, minute, 1, s.pinnedPair().withoutApps(), func(j job) ([]figure, error) {
		took, pieces, err := j.share(j.argv)
		if err != nil {
			return nil, err
		}
		return []figure{ofLimit("x264, two one-core donors with no apps, warm", took, j.limit, pieces, 93)}, nil
	})
}

// coldRun is the first ffmpeg job of a circle.
type coldRun struct {
	// sent is the bytes that left the submitter.
	sent float64
	// start is the seconds until the first piece's ffmpeg ran on a donor.
	start float64
}

// firstFilm runs a job so small that nearly all that it sends is ffmpeg, with a piece for every donor.
func (s *session) firstFilm(l layout) (run coldRun, err error) {
	_, err = s.withPool(l.withoutApps(), func(p *pool) ([]figure, error) {
		const script = "ffmpeg -v error -f lavfi -i testsrc2=s=160x90 -frames:v $N -g 25 -bf 0 in.mp4"
		pieces := max(2, len(p.donors))
		argv, err := s.prepare(&workload{command: x264.command, script: script}, p.work, 100*pieces)
		if err != nil {
			return nil, err
		}
		before, err := p.me.host.Sent()
		if err != nil {
			return nil, err
		}
		began, ended, started := time.Now(), make(chan struct{}), make(chan time.Time)
		go func() { started <- p.donors[0].awaitEncoder(ended) }()
		report, _, err := p.report(slices.Concat([]string{"--pieces", strconv.Itoa(pieces), "--"}, argv))
		close(ended)
		start := <-started
		after, sentErr := p.me.host.Sent()
		if err = cmp.Or(err, sentErr); err != nil {
			return nil, err
		}
		if used := report.peers(); used < len(p.donors) || start.IsZero() {
			return nil, fmt.Errorf("%d of %d donors ran pieces, and the first one's encoder was seen: %v", used, len(p.donors), !start.IsZero())
		}
		run = coldRun{float64(after - before), start.Sub(began).Seconds()}
		return nil, nil
	})
	return run, err
}

// awaitEncoder returns when the ffmpeg of a piece on this machine has loaded all its libraries.
// The time is zero if none had by the end.
func (m *machine) awaitEncoder(ended <-chan struct{}) time.Time {
	for {
		for _, pid := range descendants(m.agent.Process.Pid) {
			command, _ := os.ReadFile(fmt.Sprint("/proc/", pid) + "/cmdline") // Processes come and go.
			maps, _ := os.ReadFile(fmt.Sprint("/proc/", pid) + "/maps")
			if strings.Contains(string(command), "\x00slow\x00") && isLoaded(string(maps)) {
				return time.Now()
			}
		}
		select {
		case <-ended:
			return time.Time{}
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// isLoaded reports whether ld.so has finished. It unmaps its cache as its last step.
func isLoaded(maps string) bool {
	return strings.Contains(maps, "libx264") && !strings.Contains(maps, "ld.so.cache")
}

func (s *session) viewCold() ([]figure, error) {
	l := unpinned(1, 1, "")
	l.bitsPerSecond = gigabit
	near, err := s.firstFilm(l)
	if err != nil {
		return nil, err
	}
	const work = "The first ffmpeg job to a donor with no apps"
	figures := []figure{
		{work: work + ", sent", value: near.sent / 1e6, target: 120, unit: " MB", atMost: true},
		{work: work + ", start of its first piece", ours: "1 Gbit/s", value: near.start, target: 3, unit: " s", atMost: true},
	}
	l.roundTrip = 50 * time.Millisecond
	far, err := s.firstFilm(l)
	if err != nil {
		return figures, err
	}
	transfer := 8 * far.sent / gigabit
	return append(figures, figure{
		work: work + ", the same with a 50 ms round trip", ours: fmt.Sprintf("%.1f s", far.start), reference: fmt.Sprintf("beyond the transfer, %.1f s", transfer),
		value: far.start - transfer, target: 5, unit: " s", atMost: true,
	}), nil
}

func (s *session) viewEight() ([]figure, error) {
	one, err := s.firstFilm(unpinned(1, 1, ""))
	if err != nil {
		return nil, err
	}
	donors := max(2, s.scaled(8))
	all, err := s.firstFilm(unpinned(donors, 1, ""))
	if err != nil {
		return nil, err
	}
	return []figure{{
		work: fmt.Sprintf("ffmpeg to %d donors with no apps, copies that the submitter sends", donors), ours: fmt.Sprintf("%.0f MB", all.sent/1e6),
		reference: fmt.Sprintf("to one donor, %.0f MB", one.sent/1e6), value: all.sent / one.sent, target: 1.5, atMost: true,
	}}, nil
}

// timer prints how many microseconds a command takes.
const timer = `began=${EPOCHREALTIME/[.,]}; %s > /dev/null || exit; echo $((${EPOCHREALTIME/[.,]} - began)) # {}`

func medianMilliseconds(printed string) (float64, error) {
	var times []float64
	for word := range strings.FieldsSeq(printed) {
		microseconds, err := strconv.ParseFloat(word, 64)
		if err != nil {
			return 0, err
		}
		times = append(times, microseconds/1000)
	}
	if slices.Sort(times); len(times) == 0 {
		return 0, errors.New("no time was printed")
	}
	return times[len(times)/2], nil
}

func (s *session) viewStart() ([]figure, error) {
	return s.withPool(unpinned(1, 1, "").withoutApps(), func(p *pool) (figures []figure, err error) {
		if err := os.WriteFile(filepath.Join(p.work, "a.c"), []byte("#include <stdio.h>\nint main() { puts(\"a\"); }\n"), 0o644); err != nil {
			return nil, err
		}
		runs := s.scaled(31)
		for _, command := range []string{"ffmpeg -version", "gcc -S -o - a.c", "/usr/bin/python3 -c 'import numpy'"} {
			script := fmt.Sprintf(timer, command)
			// The median leaves out the first task, which fills the cache.
			viewed, err := p.each(append([]string{"bash", "-c", script, ":::"}, numbers(runs)...)...)
			if err != nil {
				return figures, err
			}
			plain, err := s.timed(exec.Command("sh", "-ec", `for n in $(seq $0); do bash -c "$1"; done`, strconv.Itoa(runs), script), p.work)
			if err != nil {
				return figures, err
			}
			ours, ourErr := medianMilliseconds(viewed.stdout)
			native, err := medianMilliseconds(plain.stdout)
			if err = cmp.Or(ourErr, err); err != nil {
				return figures, err
			}
			figures = append(figures, figure{
				work: "`" + command + "` in a warm view", ours: fmt.Sprint("median of ", runs), reference: fmt.Sprintf("a native start, %.1f ms", native),
				value: ours, target: 1.1*native + 2, unit: " ms", atMost: true,
			})
		}
		return figures, nil
	})
}

// bigEnvironment makes a prefix as conda lays one out: its own Python and standard library, and $N hundred modules.
const bigEnvironment = `python=$(readlink -f /usr/bin/python3); name=${python##*/}
mkdir -p ../env/bin ../env/lib ../env/conda-meta; touch ../env/conda-meta/history
cp $python ../env/bin/python; cp -a /usr/lib/$name ../env/lib
cd ../env/lib/$name
for n in $(seq $N); do mkdir package$n; (cd package$n; touch __init__.py $(seq -f module%g.py 99)); done`

func (s *session) viewEnvironment() ([]figure, error) {
	return s.withPool(unpinned(1, 1, "").withoutApps(), func(p *pool) ([]figure, error) {
		packages := s.scaled(1000)
		if _, err := s.prepare(&workload{script: bigEnvironment}, p.work, packages); err != nil {
			return nil, err
		}
		f := figure{
			work: fmt.Sprintf("A whole job of one task, in an unchanged environment of %d files", 100*packages), ours: "best of 5",
			value: math.Inf(1), target: 0.3, unit: " s", atMost: true,
		}
		for range 1 + 5 {
			ran, err := p.each(filepath.Join(p.dir, "env/bin/python"), "-c", "import json, package1.module1", ":::", "1")
			if err != nil {
				return nil, err
			}
			f.value = min(f.value, ran.wall)
		}
		return []figure{f}, nil
	})
}

func (s *session) viewNoOps() ([]figure, error) {
	var own, viewed float64
	for _, side := range []struct {
		layout
		rate *float64
	}{{unpinned(2, 1, "echo"), &own}, {unpinned(2, 1, "").withoutApps(), &viewed}} {
		_, err := s.withPool(side.layout, func(p *pool) (_ []figure, err error) {
			if _, err = p.ourEchoRate(20); err == nil {
				*side.rate, err = p.ourEchoRate(s.scaled(5000))
			}
			return nil, err
		})
		if err != nil {
			return nil, err
		}
	}
	return []figure{rates("No-op tasks on two donors with no apps", viewed, "donors with their own copy", own, 1)}, nil
}
