package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The page on monitoring quotes a program. It runs against a real agent, whose metrics then show its job.
func TestAPIExampleAndMetrics(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	source, errSource := os.ReadFile("../../docs/examples/squares/main.go")
	page, errPage := os.ReadFile("../../docs/monitoring.md")
	if errSource != nil || errPage != nil {
		t.Fatal(errSource, errPage)
	}
	if _, body, _ := strings.Cut(string(source), "func main"); !strings.Contains(string(page), body) {
		t.Error("docs/monitoring.md doesn't quote the example as it is")
	}

	dir := t.TempDir()
	env := append(os.Environ(), "ZING_HOME="+filepath.Join(dir, "home"))
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	agent := exec.Command("zing", "agent", "--donate", "never", "--metrics", ":0")
	agent.Env, agent.Stderr = env, log
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	defer stopAgent(agent, syscall.SIGTERM)
	var logged []byte
	for began := time.Now(); !strings.Contains(string(logged), "the agent is running"); time.Sleep(50 * time.Millisecond) {
		if logged, _ = os.ReadFile(log.Name()); time.Since(began) > patience {
			t.Fatalf("the agent did not start: %s", logged)
		}
	}

	var progress strings.Builder
	example := exec.Command("go", "run", "zing/docs/examples/squares")
	example.Env, example.Stderr = env, &progress
	if out, err := example.Output(); err != nil || string(out) != "1\n4\n9\n16\n25\n" || !strings.HasSuffix(progress.String(), "done: 5 of 5 tasks\n") {
		t.Fatalf("the example printed %q and %q: %v", out, &progress, err)
	}

	response, err := http.Get(string(regexp.MustCompile(`http://127\.0\.0\.1:\d+/metrics`).Find(logged)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	if err != nil || !strings.Contains(string(metrics), "\nzing_jobs{state=\"done\"} 1\n") || !strings.Contains(string(metrics), "\nzing_peers 0\n") {
		t.Fatalf("metrics are %s: %v", metrics, err)
	}
}
