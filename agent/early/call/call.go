// Package call is the client of a call: a command that runs whole, in this process's place or on a donor.
//
// It runs before most of the program is initialised. So it must not import unicode, as fmt, strings and reflect do.
package call

import (
	"os"
	"slices"
)

// Commands are the words after `zing` that are not programs.
var Commands = []string{
	"run", "each", "flow", "batch", "watch", "plan", "jobs", "job", "top", "shim", "agent", "status", "invite", "join", "pair", "peers", "circle", "doctor", "version",
	"config", "allow", "favours", "favors", "pause", "snooze", "drain", "resume", "descriptors", "split", "merge",
	"help", "completion", "__complete", "__completeNoDesc",
}

// Parse returns the command that a process's arguments stand for, or nil if they say more than a call can.
func Parse(args []string) (argv []string, quiet bool) {
	if argv = Shimmed(args); argv != nil {
		return argv, true
	}
	switch {
	case len(args) < 2 || !isZing(args[0]):
		return nil, false
	case args[1] == "run":
		argv = args[2:]
	case slices.Contains(Commands, args[1]):
		return nil, false
	default:
		argv = args[1:]
	}
	for ; len(argv) > 0 && (argv[0] == "-q" || argv[0] == "--quiet"); argv = argv[1:] {
		quiet = true
	}
	if len(argv) > 1 && argv[0] == "--" {
		return argv[1:], quiet
	}
	if len(argv) == 0 || argv[0] == "" || argv[0][0] == '-' {
		return nil, false
	}
	return argv, quiet
}

// SocketIn is home.Home.CallSocket for an environment on Linux.
func SocketIn(getenv func(string) string) string {
	const inHome = "/run/calls.sock"
	if home := getenv("ZING_HOME"); home != "" {
		return home + inHome
	}
	if config := getenv("XDG_CONFIG_HOME"); config != "" {
		return config + "/zing" + inHome
	}
	return getenv("HOME") + "/.config/zing" + inHome
}

// WithPath returns an environment with another PATH, unless that is empty.
func WithPath(env []string, path string) []string {
	const name = "PATH="
	if path == "" {
		return env
	}
	env = slices.Clone(env)
	at := slices.IndexFunc(env, func(pair string) bool { return len(pair) >= len(name) && pair[:len(name)] == name })
	if at < 0 {
		return append(env, name+path)
	}
	env[at] = name + path
	return env
}

func splitPath(path string) (dir, name string) {
	at := len(path)
	for at > 0 && !os.IsPathSeparator(path[at-1]) {
		at--
	}
	return path[:at], path[at:]
}

func split(text string, separator byte) (parts []string) {
	start := 0
	for i := range len(text) {
		if text[i] == separator {
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}
