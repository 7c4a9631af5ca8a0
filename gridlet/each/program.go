package each

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

var errNoCommand = errors.New("no command given; try: zing each -- gzip -k {} ::: *.txt")

// resolveProgram makes a command start with a bare name, since a donor runs only what it has
// installed. An installed program loses its folder, and a script goes to its interpreter.
func resolveProgram(command []string, where folder, searchPath string) ([]string, error) {
	if len(command) == 0 || command[0] == "" {
		return nil, errNoCommand
	}
	program := command[0]
	info, err := os.Stat(where.path(program))
	switch {
	case strings.ContainsAny(program, " \t\n|;<>") && err != nil:
		return nil, fmt.Errorf("%q is not a program, and no shell reads it; give its words apart, or use sh -c '…' {}", program)
	case !strings.Contains(filepath.ToSlash(program), "/") || strings.Contains(program, "{"):
		return command, nil
	case err != nil:
		return nil, fmt.Errorf("can't run %s: %w", program, errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("can't run %s: it is not a file", program)
	}
	name := filepath.Base(program)
	for _, dir := range filepath.SplitList(searchPath) {
		if found, err := os.Stat(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) && os.SameFile(info, found) {
			return append([]string{name}, command[1:]...), nil
		}
	}
	interpreter, err := interpreterOf(where.path(program))
	if err != nil {
		return nil, fmt.Errorf("can't run %s: %w", program, err)
	}
	return append(interpreter, command...), nil
}

func interpreterOf(script string) ([]string, error) {
	file, err := os.Open(script)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 512))
	if err != nil {
		return nil, err
	}
	line, _, _ := strings.Cut(strings.TrimPrefix(string(head), "\ufeff"), "\n")
	line, marked := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	switch {
	case !marked && bytes.IndexByte(head, 0) >= 0:
		return nil, errors.New("compiled programs don't travel; install it on PATH on each machine, and `zing allow` it there")
	case !marked || len(words) == 0:
		return []string{"sh"}, nil
	}
	if filepath.Base(words[0]) == "env" && len(words) > 1 {
		if words = words[1:]; words[0] == "-S" && len(words) > 1 {
			words = words[1:]
		}
	}
	words[0] = filepath.Base(words[0])
	return words, nil
}
