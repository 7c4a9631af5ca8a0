package call

import (
	"os"
	"strconv"
	"time"
)

// ScriptFlag stands before the path of a shim that is a script, as a compiler's is.
//
// A cache such as ccache may take the shim for the compiler, and would then return the same objects after that has changed.
// It knows a compiler by its file's date or content, so a script that a cache has called gets new ones.
const ScriptFlag = "--shim"

// scriptOf is empty for a program that has an option of that name.
func scriptOf(args []string) string {
	if len(args) > 2 && args[1] == ScriptFlag {
		if dir, _ := splitPath(args[2]); IsShimFolder(dir) {
			return args[2]
		}
	}
	return ""
}

// WriteScript makes a shim of some lines, with a date and a last line that no other has had.
func WriteScript(path, lines string) error {
	dir, _ := splitPath(path)
	now := time.Now().UnixNano()
	temporary, text := dir+".new-"+strconv.Itoa(os.Getpid()), lines+"# "+strconv.FormatInt(now, 10)+"\n"
	err := os.WriteFile(temporary, []byte(text), 0o777)
	if err == nil {
		err = os.Chtimes(temporary, time.Time{}, time.Unix(now%1e9, 0)) // Some caches look only at the seconds.
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	return err
}

// ScriptLines returns what WriteScript was given.
func ScriptLines(path string) (string, error) {
	text, err := os.ReadFile(path)
	end := max(len(text)-1, 0)
	for end > 0 && text[end-1] != '\n' {
		end--
	}
	return string(text[:end]), err
}

// RenewScript rewrites the script that has started this process, unless its parent is known to be no cache. It exits if that fails.
func RenewScript(args []string) {
	script := scriptOf(args)
	if script == "" || !parentMayBeCache() {
		return
	}
	lines, err := ScriptLines(script)
	if err == nil {
		err = WriteScript(script, lines)
	}
	if err != nil {
		os.Stderr.WriteString("zing: a compiler's cache would keep stale objects, as " + script + " can't be rewritten (" + err.Error() + "); run `zing shim` for a folder of your own\n")
		os.Exit(1)
	}
}

// parentMayBeCache goes by its file, as a cache may run under a compiler's name.
func parentMayBeCache() bool {
	const word = "cache"
	file, err := os.Readlink("/proc/" + strconv.Itoa(os.Getppid()) + "/exe")
	for _, name := splitPath(file); len(name) >= len(word); name = name[1:] {
		if name[:len(word)] == word {
			return true
		}
	}
	return err != nil
}
