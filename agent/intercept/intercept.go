// Package intercept follows a build's processes, and holds a compiler before its first instruction.
//
// So a compiler that is called by its full path can run elsewhere, and no process of Zing's starts for a compile.
// Only the programs that start others are traced. Any other is let go as it starts, and so is all if the agent ends.
package intercept

import "os"

// Action is what becomes of a program that a followed process has started.
type Action int

const (
	// Release lets it run untraced.
	Release Action = iota
	// Follow traces it, and those that it starts.
	Follow
	// Hold keeps it stopped until it is served.
	Hold
)

// Config is what a Tracer asks of its user.
type Config struct {
	// Choose gets a program's words and its file. It must be quick, as all builds wait for it.
	Choose func(argv []string, loaded string) Action
	// Serve must not wait either. The process is then held until one of its methods ends that.
	Serve func(*Process)
}

// Runs reports whether a path leads to the file that the process has loaded.
func (p *Process) Runs(path string) bool { return sameFile(path, p.program()) }

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, secondErr := os.Stat(b)
	return err == nil && secondErr == nil && os.SameFile(first, second)
}
