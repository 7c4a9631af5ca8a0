package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkIdleAgent reports what an agent costs while it waits for work in a circle of two.
// It builds the real program, since a test binary is larger.
func BenchmarkIdleAgent(b *testing.B) {
	must := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	folder := b.TempDir()
	program := filepath.Join(folder, "zing")
	must(exec.Command("go", "build", "-o", program, ".").Run())
	zing := func(home string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), "ZING_HOME="+filepath.Join(folder, home))
		return cmd
	}
	var pid int
	for _, home := range []string{"a", "b"} {
		agent := zing(home, "agent", "--listen", "/ip4/127.0.0.1/tcp/0")
		must(agent.Start())
		defer stopAgent(agent, syscall.SIGTERM)
		for began := time.Now(); zing(home, "status").Run() != nil && time.Since(began) < patience; {
			time.Sleep(50 * time.Millisecond)
		}
		pid = agent.Process.Pid
	}
	code, err := zing("a", "invite").Output()
	must(err)
	must(zing("b", "join", strings.TrimSpace(string(code))).Run())
	time.Sleep(5 * time.Second)

	// field reads the number that follows a label in a file under /proc.
	field := func(path, label string) (value float64) {
		text, err := os.ReadFile(path)
		must(err)
		_, rest, _ := strings.Cut(string(text), label)
		_, err = fmt.Sscan(rest, &value)
		must(err)
		return value
	}
	used := func() (nanoseconds float64) {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		must(err)
		for _, thread := range threads {
			nanoseconds += field(thread, "")
		}
		return nanoseconds
	}
	before := used()
	for b.Loop() {
		time.Sleep(time.Minute)
	}
	b.ReportMetric(100*(used()-before)/float64(b.Elapsed()), "%-of-a-core")
	b.ReportMetric(field(fmt.Sprintf("/proc/%d/status", pid), "VmRSS:")*1024/1e6, "MB-resident")
}
