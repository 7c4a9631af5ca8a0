package each

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"zing/gridlet/outputs"
	"zing/gridlet/plain"
)

var errNoCommand = errors.New("no command given; try: zing each -- gzip -k {} ::: *.txt")

// systemFolders hold the programs that the system has installed.
var systemFolders = []string{"/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"}

func hasFolder(program string) bool { return strings.Contains(filepath.ToSlash(program), "/") }

// checkProgram refuses a command that could never start.
func checkProgram(command []string, where folder) error {
	if len(command) == 0 || command[0] == "" {
		return errNoCommand
	}
	program := command[0]
	info, err := os.Stat(where.path(program))
	switch {
	case strings.ContainsAny(program, " \t\n|;<>") && err != nil:
		return fmt.Errorf("%q is not a program; give its words apart, or use sh -c '…'", program)
	case !hasFolder(program) || strings.Contains(program, "{"):
		return nil
	case err != nil:
		return fmt.Errorf("can't run %s: %w", program, errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return fmt.Errorf("can't run %s: it is not a file", program)
	}
	return nil
}

// executable is a program's file as it was when the job began.
type executable struct {
	path, fingerprint string
	stamp             outputs.Stamp
}

func openExecutable(path string) (e executable, err error) {
	e = executable{path: path, stamp: outputs.Stat(path)}
	e.fingerprint, err = Fingerprint(path)
	return e, err
}

func (e executable) checkUnchanged() error {
	if outputs.Stat(e.path) == e.stamp {
		return nil
	}
	if now, _ := Fingerprint(e.path); now == e.fingerprint {
		return nil
	}
	return fmt.Errorf("%s changed while the job ran, so the remaining tasks would not match the finished ones; run them again", e.path)
}

// program is what a command's first word starts.
type program struct {
	executable
	// script is set if the word names a script, which the executable reads after the words of interpreter.
	script      *executable
	interpreter []string
	// hereOnly is why no donor has it.
	hereOnly string
}

// name is what donors look up, and their owners allow.
func (p *program) name() string { return strings.TrimSuffix(filepath.Base(p.path), ".exe") }

func (p *program) checkUnchanged() error {
	if p.script != nil {
		return errors.Join(p.executable.checkUnchanged(), p.script.checkUnchanged())
	}
	return p.executable.checkUnchanged()
}

// searchPath finds programs as the user's shell would.
type searchPath struct {
	folder  folder
	folders []string
	// found holds the executable for each name that is one.
	found sync.Map
}

func (s *searchPath) find(name string) (string, error) {
	places := []string{s.folder.path(name)}
	if !hasFolder(name) {
		places = nil
		for _, dir := range s.folders {
			places = append(places, s.folder.path(filepath.Join(dir, name)))
		}
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return path, nil
		}
	}
	if hasFolder(name) && outputs.Stat(places[0]).Exists() {
		return "", fmt.Errorf("can't run %s: permission denied; see `chmod +x`", name)
	}
	return "", plain.NotInstalled(name)
}

// helper finds the program, if there is one, that a bare word of a script would start.
func (s *searchPath) helper(name string) (executable, bool) {
	if e, ok := s.found.Load(name); ok {
		return e.(executable), true
	}
	path, err := s.find(name)
	if err != nil {
		return executable{}, false
	}
	e, _ := openExecutable(path) // With no fingerprint, it matches no donor's.
	first, _ := s.found.LoadOrStore(name, e)
	return first.(executable), true
}

// isOnPath reports whether a program's bare name would start the same file from the same folder.
func (s *searchPath) isOnPath(path string) bool {
	found, err := s.find(filepath.Base(path))
	return err == nil && realFolder(found) == realFolder(path)
}

func realFolder(path string) string {
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
	return dir
}

func (s *searchPath) resolve(typed string) (*program, error) {
	path, err := s.find(typed)
	if err != nil {
		return nil, err
	}
	p := &program{}
	if p.executable, err = openExecutable(path); err != nil {
		p.hereOnly = typed + " can't be read"
		return p, nil
	}
	if words, compiled := interpreterOf(path); !compiled && !s.isOnPath(path) {
		p.script, p.interpreter = new(p.executable), words
		if path, err = s.find(words[0]); err == nil {
			p.executable, err = openExecutable(path)
		}
		if err != nil {
			return nil, fmt.Errorf("can't run %s: %w", typed, err)
		}
		typed = words[0]
	}
	switch {
	case hasOwnInstallation(path):
		p.hereOnly = typed + " has an installation of its own, which peers lack"
	case within(filepath.ToSlash(path), string(s.folder)) && !s.isOnPath(path) && !slices.Contains(systemFolders, realFolder(path)):
		p.hereOnly = "compiled programs such as " + typed + " don't travel; to share its tasks, put it on PATH on each machine and `zing allow` it"
	}
	return p, nil
}

// interpreterOf reads a script's #! line. As in a shell, a text without one is for sh.
func interpreterOf(path string) (words []string, compiled bool) {
	head := readStart(path, 512)
	line, _, _ := strings.Cut(strings.TrimPrefix(string(head), "\ufeff"), "\n")
	line, marked := strings.CutPrefix(line, "#!")
	if words = strings.Fields(line); !marked || len(words) == 0 {
		return []string{"/bin/sh"}, bytes.IndexByte(head, 0) >= 0
	}
	if filepath.Base(words[0]) == "env" && len(words) > 1 {
		rest := words[1:]
		if rest[0] == "-S" && len(rest) > 1 {
			rest = rest[1:]
		}
		if !strings.HasPrefix(rest[0], "-") && !strings.Contains(rest[0], "=") {
			return rest, false
		}
	}
	return words, false
}

func readStart(path string, limit int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	outputs.KeepAccessTime(file)
	start, _ := io.ReadAll(io.LimitReader(file, limit)) // What was read will do.
	return start
}
