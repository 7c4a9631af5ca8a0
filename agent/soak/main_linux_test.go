//go:build soak

// Package soak_test runs real agents and mixed jobs under kills, freezes and full disks. It needs root.
package soak_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var (
	length = flag.Duration("length", 20*time.Minute, "how long to keep starting jobs")
	pace   = flag.Duration("pace", 2*time.Second, "the mean time between jobs")
	seed   = flag.Uint64("seed", 1, "chooses the jobs and the faults")
)

// collectEvery is how long an idle Go program can go without collecting its garbage.
const collectEvery = 2 * time.Minute

// zingVariable names the program under test, and is set once the test is in its namespaces.
const zingVariable = "ZING_SOAK_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(zingVariable) != "" {
		go countTicks()
		os.Exit(m.Run())
	}
	if err := runApart(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runApart starts the test again with mounts, processes and a loopback of its own, which all end with it.
func runApart() error {
	dir, err := os.MkdirTemp("", "zing-soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	zing := filepath.Join(dir, "zing")
	// The shell stays, to reap the orphans of killed agents.
	apart := []string{"unshare", "-mnpf", "--mount-proc", "--kill-child", "sh", "-c", `ip link set lo up && "$@"; exit`, "sh"}
	for _, argv := range [][]string{{"go", "build", "-o", zing, "zing/cmd/zing"}, append(apart, os.Args...)} {
		command := exec.Command(argv[0], argv[1:]...)
		command.Env = append(os.Environ(), "CGO_ENABLED=0", zingVariable+"="+zing)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := command.Run(); err != nil {
			return fmt.Errorf("%s: %w", argv[0], err)
		}
	}
	return nil
}

// All times are counted in ticks, so that none passes while the machine sleeps.
const tick = 50 * time.Millisecond

var ticks atomic.Int64

func countTicks() {
	for range time.Tick(tick) {
		ticks.Add(1)
	}
}

func awake() time.Duration { return time.Duration(ticks.Load()) * tick }

func pause(length time.Duration) { within(length, tick, func() bool { return false }) }

// within says whether something came to hold in time.
func within(limit, every time.Duration, holds func() bool) bool {
	for end := awake() + limit; !holds(); time.Sleep(every) {
		if awake() >= end {
			return false
		}
	}
	return true
}
