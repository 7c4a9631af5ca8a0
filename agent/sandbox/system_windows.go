package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/windows"
)

// systemFolders hold installed software, and every AppContainer may read them.
var systemFolders = []string{os.Getenv("SystemRoot"), os.Getenv("ProgramFiles"), os.Getenv("ProgramFiles(x86)")}

var systemPath = os.ExpandEnv(`${SystemRoot}\System32;${SystemRoot};${SystemRoot}\System32\WindowsPowerShell\v1.0`)

const errPipeClosed = windows.ERROR_NO_DATA

// programEndings are what a program's file may have after its name.
var programEndings = []string{"", ".com", ".exe", ".bat", ".cmd"}

func executable(path string) bool {
	// This one converts disks, and comes before ImageMagick on every PATH.
	if strings.EqualFold(path, filepath.Join(os.Getenv("SystemRoot"), "System32", "convert.exe")) {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && slices.Contains(programEndings[1:], strings.ToLower(filepath.Ext(path)))
}

func sameVariable(a, b string) bool { return strings.EqualFold(a, b) }

// systemEnv is what Windows itself needs. An AppContainer doesn't start without LOCALAPPDATA.
func systemEnv(temp string) []string {
	env := []string{"TEMP=" + temp, "TMP=" + temp, "USERPROFILE=" + temp}
	for _, name := range []string{"SystemRoot", "SystemDrive", "windir", "ComSpec", "PATHEXT", "LOCALAPPDATA"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	return env
}

func diskShare(info fs.FileInfo) int64 { return info.Size() }
