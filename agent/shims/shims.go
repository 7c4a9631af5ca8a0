// Package shims makes the links and scripts that send a program's calls through Zing, and knows the programs that get them.
package shims

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"early.zing/call"
	"github.com/kballard/go-shellquote"

	"zing/descriptors"
)

// Described lists the programs that have a descriptor.
func Described(library *descriptors.Library) (programs []string) {
	for _, app := range library.Apps() {
		programs = append(programs, app.Programs...)
	}
	return programs
}

// Set says which programs get shims.
type Set int

const (
	// Apps are those that have a descriptor.
	Apps Set = iota
	// All adds compilers, builds and compilers' caches.
	All
)

func (s Set) adds(name string) bool {
	return s == All && (is("compiler", name) || is("build", name) || is("cache", name))
}

// Installed lists those on a PATH. A link for a missing one would make scripts think that it is there.
func Installed(library *descriptors.Library, path string, set Set) (programs []string) {
	described := Described(library)
	for _, dir := range filepath.SplitList(path) {
		entries, _ := os.ReadDir(dir) // PATH often names folders that don't exist.
		for _, entry := range entries {
			if name := entry.Name(); name != "zing" && (slices.Contains(described, name) || set.adds(name)) {
				if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
					programs = append(programs, name)
				}
			}
		}
	}
	slices.Sort(programs)
	return slices.Compact(programs)
}

// Make leaves the folder with just these shims. It won't take over one that has other uses.
func Make(folder string, programs []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	if len(entries) > 0 && !call.IsShimFolder(folder) {
		return fmt.Errorf("%s holds other files; give --dir a new or empty folder", folder)
	}
	err = os.WriteFile(filepath.Join(folder, call.ShimMark), nil, 0o666)
	for _, entry := range entries {
		// A hidden one is being written by another process.
		if path := filepath.Join(folder, entry.Name()); entry.Name()[0] != '.' && !slices.Contains(programs, entry.Name()) && isShim(path) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	for _, name := range programs {
		err = errors.Join(err, makeOne(filepath.Join(folder, name), self))
	}
	return err
}

// scriptMark tells a shim from a script that the user has put beside it.
const scriptMark = "# This is a shim of Zing's.\n"

func isShim(path string) bool {
	if _, err := os.Readlink(path); err == nil {
		return true
	}
	lines, _ := call.ScriptLines(path)
	return strings.HasSuffix(lines, scriptMark)
}

// makeOne leaves a shim that is right, and any other file.
func makeOne(path, self string) error {
	if _, err := os.Lstat(path); err == nil && !isShim(path) {
		return nil
	}
	target, notLink := os.Readlink(path)
	if name := filepath.Base(path); !is("compiler", name) && !is("cached", name) {
		return relink(path, target, self)
	}
	if notLink != nil {
		if lines, _ := call.ScriptLines(path); lines == script(self) {
			return nil
		}
	}
	return call.WriteScript(path, script(self))
}

// relink takes an empty target for no link.
func relink(path, target, self string) error {
	if target == self {
		return nil
	}
	if target != "" {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	if err := os.Symlink(self, path); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil // Another process has just made it.
}

// script needs a shell only for a path that a #! line can't hold.
func script(self string) string {
	const longest = 100
	if len(self) > longest || strings.ContainsAny(self, " \t\n") {
		return "#!/bin/sh\nexec " + shellquote.Join(self, call.ScriptFlag) + ` "$0" "$@"` + "\n" + scriptMark
	}
	return "#!" + self + " " + call.ScriptFlag + "\n" + scriptMark
}
