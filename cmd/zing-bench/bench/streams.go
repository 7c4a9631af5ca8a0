package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// median gives the middle figures of a row's runs, each of which measures its own limit.
func median(run func(*session) ([]figure, error)) func(*session) ([]figure, error) {
	return func(s *session) ([]figure, error) {
		return s.middleOf(func() ([]figure, error) {
			clear(s.limits)
			return run(s)
		})
	}
}

func (s *session) middleOf(run func() ([]figure, error)) (middle []figure, err error) {
	var runs [][]figure
	for range s.runs {
		figures, err := run()
		if err != nil {
			return figures, err
		}
		runs = append(runs, figures)
	}
	for i := range runs[0] {
		slices.SortFunc(runs, func(a, b []figure) int { return cmp.Compare(a[i].value, b[i].value) })
		middle = append(middle, runs[len(runs)/2][i])
	}
	return middle, nil
}

// longFilm repeats the same pictures, so its limit is five times that of a minute.
func (s *session) longFilm() ([]figure, error) {
	return s.withJob(x264, minute, 5, s.pinnedPair(), func(j job) ([]figure, error) {
		before := treeSeconds(j.me.agent.Process.Pid)
		report, ran, err := j.report(append([]string{"--"}, j.argv...))
		if err != nil {
			return nil, err
		}
		own, work := treeSeconds(j.me.agent.Process.Pid)-before+ran.cpu, fmt.Sprintf("x264, a %.0f s job", 2*j.limit)
		return []figure{ofLimit(work+", two one-core donors", ran.wall, j.limit, len(report.Gridlets), 97), {
			work: work + ", the submitter's own processor time", ours: fmt.Sprintf("%.2f s", own),
			reference: fmt.Sprintf("the job's, %.0f s", 2*j.limit), value: 100 * own / (2 * j.limit), target: 1, unit: "%", atMost: true,
		}}, nil
	})
}

// descendants lists the processes below one, as far as they still run.
func descendants(pid int) (below []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			pid, _ := strconv.Atoi(child)
			below = append(append(below, pid), descendants(pid)...)
		}
	}
	return below
}

// treeSeconds is the processor time of a process and all its descendants, living or ended.
func treeSeconds(top int) (seconds float64) {
	// The four times of proc_pid_stat(5), counted from the end of the name.
	const first, end, ticksPerSecond = 11, 15, 100
	for _, pid := range append(descendants(top), top) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // One that has just ended counts for its parent.
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) >= end {
			for _, field := range fields[first:end] {
				ticks, _ := strconv.ParseFloat(field, 64)
				seconds += ticks / ticksPerSecond
			}
		}
	}
	return seconds
}

// watchMemory returns the peak of the largest process that the benchmark has while work runs.
func watchMemory(work func()) (megabytes float64) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		work()
	}()
	for {
		for _, pid := range descendants(os.Getpid()) {
			peak, _ := peakMegabytes(pid) // It may just have ended.
			megabytes = max(megabytes, peak)
		}
		select {
		case <-ended:
			return megabytes
		case <-time.After(250 * time.Millisecond):
		}
	}
}

var tarXZ, tarFastXZ = tarPipe("xz", 2000), tarPipe("xz -1", 10_000)

// tarPipe runs plainly unless $RUN is set.
func tarPipe(compressor string, probe int) *workload {
	return &workload{
		name: "tar " + compressor, title: "`tar \\| zing " + compressor + "`", probe: probe, generate: writeText, command: "bash pipe.sh",
		script: `echo 'set -o pipefail; tar c --hard-dereference $(yes in.txt | head -${TIMES:-1}) | $RUN ` + compressor + ` > ${OUT:-out.txz}' > pipe.sh`,
	}
}

func (p *pool) runPipe(variables ...string) (outcome, error) {
	argv := slices.Concat([]string{"env", "ZING_HOME=" + p.me.home, "RUN=" + p.zing + " run --remote-only --"}, variables, []string{"bash", "pipe.sh"})
	return p.timed(p.me.command(argv...), p.work)
}

// piped takes three minutes of one core, since a piece of xz takes several seconds.
func (w *workload) piped(s *session) ([]figure, error) {
	units, err := s.units(w, 3*minute)
	if err != nil {
		return nil, err
	}
	limit, err := s.limit(w, units)
	if err != nil {
		return nil, err
	}
	return s.withPool(s.pinnedPair(), func(p *pool) ([]figure, error) {
		var ran outcome
		// The first run has the agents test the app.
		for _, units := range []int{w.probe, units} {
			if _, err = s.prepare(w, p.work, units); err == nil {
				ran, err = p.runPipe()
			}
			if err != nil {
				return nil, err
			}
		}
		f := ofLimit(w.title+", two one-core donors", ran.wall, limit, 0, 93)
		f.ours = fmt.Sprintf("%.1f s", ran.wall)
		return []figure{f}, nil
	})
}

func (s *session) pipeMemory() ([]figure, error) {
	const kilobytes = 100_000
	return s.withPool(s.pinnedPair(), func(p *pool) ([]figure, error) {
		if _, err := s.prepare(tarFastXZ, p.work, s.scaled(kilobytes)); err != nil {
			return nil, err
		}
		times := s.scaled(100)
		var ran outcome
		var err error
		peak := watchMemory(func() { ran, err = p.runPipe(fmt.Sprint("TIMES=", times), "OUT=/dev/null") })
		if err != nil {
			return nil, err
		}
		return []figure{{
			work: fmt.Sprintf("`tar \\| zing xz -1` on %.1f GB, peak memory of any process", float64(times*s.scaled(kilobytes))/1e6),
			ours: fmt.Sprintf("%.0f s", ran.wall), value: peak, target: bigInputMegabytes, unit: " MB", atMost: true,
		}}, nil
	})
}

const (
	// The stand-in app replays a recording, a line every quarter of a second, so that two cores can play many.
	standInApp = `#!/usr/bin/perl
use Time::HiRes qw(time sleep);
($|, $due) = (1, time);
while (<>) { $wait = ($due += 0.25) - time; sleep $wait if $wait > 0; print }
`
	standInDescriptor = `version: 1
app:
  name: replay
  summary: Prints a recording slowly.
  operands:
    recording: {role: input}
  salvage: [{starts: '^\d'}]
  split:
    files: recording
    format: lines
    run: [replay, '{inputs}']
    stdout: replayed
    cost: {seconds: size(recording) / 800, startup: 0.1}
    outputs: [{from: replayed, to: '-', merge: concatenate}]
  probe:
    files: {one: "1\n"}
    steps: [{run: [replay, one], expect: '1'}]
`
	standInLineSeconds = 0.25
)

// replay has the stand-in app print so many lines, and checks them.
func (p *pool) replay(lines int, flags ...string) (jobReport, outcome, error) {
	var recording bytes.Buffer
	for line := range lines {
		fmt.Fprintf(&recording, "%0199d\n", line)
	}
	if err := os.WriteFile(filepath.Join(p.work, "recording"), recording.Bytes(), 0o600); err != nil {
		return jobReport{}, outcome{}, err
	}
	report, ran, err := p.report(append(flags, "--", "replay", "recording"))
	if err == nil && ran.stdout != recording.String() {
		err = errors.New("the merged output is not the recording")
	}
	return report, ran, err
}

func (s *session) manySlots() ([]figure, error) {
	const agents, slots = 16, 16
	bin := filepath.Join(s.scratch, "bin")
	if err := errors.Join(os.MkdirAll(bin, 0o755), os.WriteFile(filepath.Join(bin, "replay"), []byte(standInApp), 0o755)); err != nil {
		return nil, err
	}
	l := layout{donors: slices.Repeat([]donor{{slots: slots}}, agents), bin: bin, descriptors: map[string]string{"replay.yaml": standInDescriptor}}
	return s.withPool(l, func(p *pool) ([]figure, error) {
		if _, _, err := p.replay(agents, "--pieces", strconv.Itoa(agents)); err != nil {
			return nil, err
		}
		limit := 60 * s.scale
		report, ran, err := p.replay(int(limit * agents * slots / standInLineSeconds))
		if err != nil {
			return nil, err
		}
		f := ofLimit(fmt.Sprintf("A stand-in app on %d agents of %d slots", agents, slots), ran.wall, limit, len(report.Gridlets), 95)
		f.reference = fmt.Sprintf("every slot in use, %.0f s", limit)
		return []figure{f}, nil
	})
}
