// Package bench runs Zing's benchmarks. Every figure is a ratio to a reference measured in the
// same run, on generated inputs, between network namespaces that exist only for that run.
package bench

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// quickScale shrinks jobs for -quick, which shows that a row works and no more.
const quickScale = 0.1

// session is one run of the benchmark.
type session struct {
	ctx     context.Context
	zing    string
	scratch string
	scale   float64
	// runs is how often the rows that give a median are measured.
	runs  int
	cores []int
	// Rows share the sizing of workloads and the runs that give their limits.
	unitCosts map[string]float64
	limits    map[string]float64
}

type row struct {
	name string
	run  func(*session) ([]figure, error)
}

func rows() []row {
	list := []row{
		{"x264-short", (*session).shortFilm},
		{"x264-long", median((*session).longFilm)},
		{"x264-unequal", median(x264.unequal)},
		{"povray-unequal", median(povray.unequal)},
		{"x264-churn", median(x264.churn)},
		{"povray-churn", median(povray.churn)},
		{"x264-slow-links", median((*session).slowLinks)},
		{"tar-xz", median(tarXZ.piped)},
		{"tar-xz-1", median(tarFastXZ.piped)},
		{"tar-xz-memory", (*session).pipeMemory},
		{"many-slots", median((*session).manySlots)},
		{"no-op", median((*session).noOps)},
		{"files", (*session).fileTasks},
		{"one-second", (*session).oneSecondTasks},
		{"many", (*session).manyTasks},
		{"big-input", (*session).bigInput},
		{"commands", (*session).commands},
		{"folder-photos", photoFolder.dropped},
		{"folder-clips", clipFolder.dropped},
		{"view-x264", (*session).viewFilm},
		{"view-cold", (*session).viewCold},
		{"view-eight", (*session).viewEight},
		{"view-start", (*session).viewStart},
		{"view-environment", (*session).viewEnvironment},
		{"view-no-op", (*session).viewNoOps},
	}
	list = append(list, callRows()...)
	for _, w := range append(apps(), otherKinds()...) {
		list = append(list, row{w.name + "-small", w.small}, row{w.name, w.twoDonors})
	}
	for _, w := range videoKinds() {
		list = append(list, row{w.name, w.twoDonors})
	}
	return list
}

// Main runs the rows that args name, or all, and returns the exit code: 1 if a row could not be measured.
func Main(args []string) int {
	flags := flag.NewFlagSet("zing-bench", flag.ExitOnError)
	zing := flags.String("zing", "bin/zing", "the `program` to measure")
	quick := flags.Bool("quick", false, "run jobs a tenth of the size, to try the rows")
	runs := flags.Int("runs", 3, "measure the rows that give a median this many `times`")
	chart := flags.String("chart", "", "write a chart to this SVG `file`")
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), "Usage, as root: zing-bench [flags] [ROW…]\nPrints a Markdown table. The rows are:")
		for _, r := range rows() {
			fmt.Fprint(flags.Output(), " ", r.name)
		}
		fmt.Fprintln(flags.Output())
		flags.PrintDefaults()
	}
	_ = flags.Parse(args) // it exits on an error
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := &session{ctx: ctx, scale: 1, runs: max(*runs, 1), unitCosts: map[string]float64{}, limits: map[string]float64{}}
	if *quick {
		s.scale, s.runs = quickScale, 1
	}
	if err := s.run(*zing, flags.Args(), *chart); err != nil {
		fmt.Fprintln(os.Stderr, "zing-bench:", err)
		return 1
	}
	return 0
}

func choose(names []string) ([]row, error) {
	all := rows()
	if len(names) == 0 {
		return all, nil
	}
	var chosen []row
	for _, name := range names {
		i := slices.IndexFunc(all, func(r row) bool { return r.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q; -help lists them", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func (s *session) run(zing string, names []string, chart string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if err := s.setUp(zing); err != nil {
		return err
	}
	defer os.RemoveAll(s.scratch)
	var figures []figure
	var failures []error
	fmt.Print(tableHead)
	for _, r := range chosen {
		began := time.Now()
		measured, err := r.run(s)
		for _, f := range measured {
			fmt.Print(f.tableRow())
		}
		figures = append(figures, measured...)
		if s.ctx.Err() != nil {
			return s.ctx.Err()
		}
		fmt.Fprintf(os.Stderr, "%s took %.0f s\n", r.name, time.Since(began).Seconds())
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			failures = append(failures, fmt.Errorf("%s could not be measured", r.name))
		}
	}
	if chart != "" {
		failures = append(failures, os.WriteFile(chart, []byte(drawChart(figures)), 0o644))
	}
	return errors.Join(failures...)
}

func (s *session) setUp(zing string) (err error) {
	if os.Geteuid() != 0 {
		return errors.New("run it as root: it makes network namespaces and CPU quotas")
	}
	if s.zing, err = filepath.Abs(zing); err == nil {
		_, err = os.Stat(s.zing)
	}
	if err != nil {
		return fmt.Errorf("%w; run `make build`, or give -zing", err)
	}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for core := 0; len(s.cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			s.cores = append(s.cores, core)
		}
	}
	if len(s.cores) < 2 {
		return errors.New("it needs two cores")
	}
	s.scratch, err = os.MkdirTemp("", "zb")
	return err
}

// scaled is a count at this run's scale.
func (s *session) scaled(n int) int { return max(int(float64(n)*s.scale), 1) }

// outcome is what a finished command printed and took, in seconds.
type outcome struct {
	stdout    string
	wall, cpu float64
}

// timed runs a command in a folder, and fails unless it exits with 0.
func (s *session) timed(cmd *exec.Cmd, dir string) (outcome, error) {
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &stdout, &stderr, 5*time.Second
	cmd.Env = cmd.Environ() // which now has the right PWD
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return outcome{}, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, 20*time.Minute)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	if err := cmd.Wait(); err != nil {
		said := cmp.Or(stderr.String(), stdout.String())
		return outcome{}, fmt.Errorf("%.200s: %w: %s", strings.Join(cmd.Args, " "), err, said[max(len(said)-600, 0):])
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return outcome{stdout.String(), time.Since(began).Seconds(), cpu.Seconds()}, nil
}
