package desktop

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"zing/agent/home"
	"zing/gridlet/plain"
	"zing/gridlet/wake"
)

// stopWait bounds the wait for the agent to put its jobs away.
const stopWait = 15 * time.Second

// keeper runs an agent where there is none. A nil keeper does nothing.
type keeper struct {
	home home.Home

	mu    sync.Mutex
	agent *exec.Cmd
	ended chan struct{}
}

// started reports whether an agent of this keeper's is running.
func (k *keeper) started() bool {
	if k == nil {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.agent != nil && !wake.IsClosed(k.ended)
}

// start launches an agent unless the last is still coming up. If that one gave up, the error says why.
func (k *keeper) start() error {
	if k == nil || k.started() {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	logPath := filepath.Join(k.home.Cache, "agent.log")
	var gaveUp error
	if k.agent != nil && k.agent.ProcessState.ExitCode() > 0 {
		said, _ := os.ReadFile(logPath) // Without it there is still the exit code.
		gaveUp = fmt.Errorf("%s (%s)", strings.TrimPrefix(lastLines(said, 1), "zing: "), k.agent.ProcessState)
	}
	program, err := agentProgram()
	if err != nil {
		return err
	}
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	agent, ended := exec.Command(program, "agent"), make(chan struct{})
	// In a session of its own, its jobs outlast a crash of the window.
	agent.Stderr, agent.SysProcAttr = log, plain.Detached()
	if err := agent.Start(); err != nil {
		return err
	}
	k.agent, k.ended = agent, ended
	go func() {
		_ = agent.Wait() // The next start reads its state.
		close(ended)
	}()
	return gaveUp
}

func (k *keeper) stop() {
	if !k.started() {
		return
	}
	_ = plain.Terminate(k.agent.Process) // It may just have ended.
	select {
	case <-k.ended:
	case <-time.After(stopWait):
	}
}

// agentProgram prefers the zing that came with this program.
func agentProgram() (string, error) {
	self, _ := os.Executable() // PATH is tried next.
	for _, name := range []string{filepath.Join(filepath.Dir(self), "zing"), "zing"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("the zing program is missing; put it in the same folder as zing-desktop")
}
