package sandbox

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// LookPath finds a program on the PATH of env, and returns its absolute path.
// It ignores relative entries, since the agent's folder is not the user's.
func LookPath(program string, env []string) (string, error) {
	search := systemPath
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); sameVariable(name, "PATH") {
			search = value
		}
	}
	places := []string{program}
	if !strings.ContainsRune(filepath.ToSlash(program), '/') {
		for _, folder := range filepath.SplitList(search) {
			places = append(places, filepath.Join(folder, program))
		}
	}
	for _, place := range places {
		for _, ending := range programEndings {
			if filepath.IsAbs(place) && executable(place+ending) {
				return place + ending, nil
			}
		}
	}
	return "", &exec.Error{Name: program, Err: exec.ErrNotFound}
}

// boxEnv is what every command of a box starts with.
func boxEnv(programs []string, temp string) []string {
	return append(systemEnv(temp), "PATH="+searchPath(programs), "HOME="+temp, "TMPDIR="+temp, "LANG=C.UTF-8")
}

// commandEnv lets a command's own variables override the box's.
func commandEnv(base []string, dir string, own []string) []string {
	env := slices.Clone(base)
	for _, entry := range slices.Concat([]string{"PWD=" + dir}, own) {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(earlier string) bool {
			earlierName, _, _ := strings.Cut(earlier, "=")
			return sameVariable(name, earlierName)
		}), entry)
	}
	return env
}
