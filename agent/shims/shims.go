// Package shims makes the links that send a program's calls through Zing, and knows the programs that get them.
package shims

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"early.zing/call"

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

// Make leaves the folder with just these links. It won't take over one that has other uses.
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
		link := filepath.Join(folder, entry.Name())
		if target, notLink := os.Readlink(link); notLink == nil && (target != self || !slices.Contains(programs, entry.Name())) {
			err = errors.Join(err, os.Remove(link))
		}
	}
	for _, name := range programs {
		if linkErr := os.Symlink(self, filepath.Join(folder, name)); !errors.Is(linkErr, os.ErrExist) {
			err = errors.Join(err, linkErr)
		}
	}
	return err
}
