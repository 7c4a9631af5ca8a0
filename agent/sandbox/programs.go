package sandbox

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// scriptHead is how much of a wrapper script is searched for the programs that it starts.
	scriptHead = 8 << 10
	// maxPrograms bounds the search through wrappers of wrappers.
	maxPrograms = 64
)

// The parts of an installation prefix. Its other contents may be private: ~/.cargo holds a token.
var (
	codeParts = []string{"lib", "lib32", "lib64", "libexec", "DLLs"}
	dataParts = []string{"share", "etc", "include", "fonts", "var/cache/fontconfig", "pyvenv.cfg", "conda-meta"}
	// Version managers such as pyenv and asdf keep the real programs beside a folder of shims.
	shimParts = []string{"bin", "versions", "version", "installs", "plugins"}
)

// Installations lists the files and folders that the programs need beyond the system's.
func Installations(programs []string) (paths []string) {
	queue := slices.Clone(programs)
	for i := 0; i < len(queue) && i < len(programs)+maxPrograms; i++ {
		program := queue[i]
		target, err := filepath.EvalSymlinks(program)
		if err != nil {
			continue
		}
		paths = append(paths, program)
		if !withinAny(program, systemFolders) {
			paths = append(paths, installation(program)...)
		}
		if !withinAny(target, systemFolders) {
			paths = slices.Concat(paths, installation(target), libraryFolders(target))
		}
		for _, next := range startedBy(target) {
			if !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
	return paths
}

// installation tells from a program's place which of its neighbours belong to it.
func installation(program string) (paths []string) {
	folder, name := filepath.Dir(program), filepath.Base(program)
	prefix, kind := filepath.Dir(folder), filepath.Base(folder)
	parts := slices.Concat(codeParts, []string{kind, filepath.Join("share", name)})
	switch {
	case kind == "shims":
		parts = append(parts, shimParts...)
	case kind == "bin" || kind == "sbin" || kind == "libexec":
		if !personal(prefix) {
			parts = append(parts, dataParts...)
		}
	case !personal(folder) && unpackedRelease(kind, name), isPerUserInstall(folder):
		return []string{folder}
	default:
		prefix, parts = folder, codeParts
	}
	for _, part := range parts {
		paths = append(paths, filepath.Join(prefix, part))
	}
	return paths
}

// unpackedRelease recognises a folder named for its program and a version, such as tool-4.2-linux.
func unpackedRelease(folder, program string) bool {
	rest, found := strings.CutPrefix(strings.ToLower(folder), strings.TrimSuffix(strings.ToLower(program), ".exe"))
	return found && strings.ContainsAny(rest, "0123456789")
}

// isPerUserInstall recognises the folder of a program that a Windows installer has set up for one user.
func isPerUserInstall(folder string) bool {
	programs := filepath.Join(os.Getenv("LOCALAPPDATA"), "Programs")
	return filepath.IsAbs(programs) && within(folder, programs) && !within(programs, folder)
}

// personal says whether a folder mixes software with the owner's data, as ~ and ~/.local do.
func personal(folder string) bool {
	home, err := os.UserHomeDir()
	if err != nil { // A system service has no HOME.
		account, err := user.Current()
		if err != nil {
			return true
		}
		home = account.HomeDir
	}
	target, _ := filepath.EvalSymlinks(home) // Empty if there is no such folder.
	return filepath.Base(folder) == ".local" || within(filepath.Clean(home), folder) || within(target, folder)
}

// libraryFolders lists the folders of libraries that a binary names for itself.
func libraryFolders(program string) (folders []string) {
	binary, err := elf.Open(program)
	if err != nil {
		return nil
	}
	defer binary.Close()
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		lists, _ := binary.DynString(tag) // A static binary has none.
		for _, folder := range filepath.SplitList(strings.Join(lists, ":")) {
			folder = filepath.Clean(strings.ReplaceAll(folder, "$ORIGIN", filepath.Dir(program)))
			if slices.Contains(codeParts, filepath.Base(folder)) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

// startedBy lists the programs that a script names by absolute path, its interpreter among them.
func startedBy(script string) (programs []string) {
	file, err := os.Open(script)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, scriptHead))
	if err != nil || !bytes.HasPrefix(head, []byte("#!")) {
		return nil
	}
	isBreak := func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=;()!", r) }
	for word := range strings.FieldsFuncSeq(string(head), isBreak) {
		if filepath.IsAbs(word) && executable(word) {
			programs = append(programs, filepath.Clean(word))
		}
	}
	return programs
}

// searchPath is the PATH inside a box: the programs' own folders, then the system's.
func searchPath(programs []string) string {
	var own []string
	system := filepath.SplitList(systemPath)
	for _, program := range programs {
		if folder := filepath.Dir(program); !slices.Contains(own, folder) && !slices.Contains(system, folder) {
			own = append(own, folder)
		}
	}
	return strings.Join(append(own, system...), string(filepath.ListSeparator))
}
