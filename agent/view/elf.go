package view

import (
	"debug/elf"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// maxLibraries bounds the search through the libraries of libraries.
const maxLibraries = 1000

var multiarch = map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[runtime.GOARCH]

// systemLibraries are where ld.so looks last.
var systemLibraries = []string{"/lib/" + multiarch, "/usr/lib/" + multiarch, "/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib"}

func libraryPath(list string) []string { return filepath.SplitList(list) }

func isELF(name string) bool {
	binary, err := elf.Open(name)
	return err == nil && binary.Close() == nil
}

// linked lists the libraries that ld.so would load for a program, the system's only if asked.
func linked(program, dir, searchPath string, system bool) []string {
	queue, found := []string{program}, map[string]bool{}
	var inherited []string
	for i := 0; i < len(queue) && i < maxLibraries; i++ {
		binary, err := elf.Open(queue[i])
		if err != nil {
			continue
		}
		needed, _ := binary.ImportedLibraries() // A static binary has none of these.
		rpath, _ := binary.DynString(elf.DT_RPATH)
		runpath, _ := binary.DynString(elf.DT_RUNPATH)
		binary.Close()
		origin := strings.NewReplacer("$ORIGIN", path.Dir(queue[i]), "${ORIGIN}", path.Dir(queue[i]))
		inherited = append(inherited, libraryPath(origin.Replace(strings.Join(rpath, ":")))...)
		folders := slices.Concat(inherited, libraryPath(searchPath), libraryPath(origin.Replace(strings.Join(runpath, ":"))))
		if system {
			folders = append(folders, systemLibraries...)
		}
		for _, name := range needed {
			if found[name] {
				continue
			}
			if library := findLibrary(name, dir, folders); library != "" {
				found[name], queue = true, append(queue, library)
			}
		}
	}
	return queue[1:]
}

func findLibrary(name, dir string, folders []string) string {
	if strings.Contains(name, "/") {
		folders = []string{path.Dir(name)}
	}
	for _, folder := range folders {
		library := folder + "/" + path.Base(name)
		if !path.IsAbs(folder) {
			library = dir + "/" + library
		}
		if info, err := os.Stat(library); err == nil && info.Mode().IsRegular() && isELF(library) {
			return library
		}
	}
	return ""
}
