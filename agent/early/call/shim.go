package call

import (
	"os"
	"slices"
)

// ShimMark is the file by which a folder of shims is known.
const ShimMark = ".zing-shims"

// IsShimFolder goes by the ShimMark.
func IsShimFolder(dir string) bool { return exists(dir + "/" + ShimMark) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isZing(path string) bool {
	_, name := splitPath(path)
	return name == "zing"
}

// Shimmed returns the command of a process that was started through a shim, given its arguments, and otherwise nil.
func Shimmed(args []string) []string {
	if scriptOf(args) != "" {
		args = args[2:]
	} else if len(args) == 0 || !isLink(args[0]) {
		return nil
	}
	_, name := splitPath(args[0])
	return append([]string{name}, args[1:]...)
}

func isLink(self string) bool {
	if isZing(self) {
		return false
	}
	if dir, _ := splitPath(self); dir != "" {
		return IsShimFolder(dir)
	}
	// Whatever is first on PATH by now, this program goes by the app's name only through a shim.
	return slices.ContainsFunc(split(os.Getenv("PATH"), os.PathListSeparator), func(dir string) bool {
		return IsShimFolder(dir) && exists(dir+"/"+self)
	})
}

// DropShims takes the shims off this process's PATH, so that neither a job nor an agent ever finds one in place of the app.
func DropShims() (undo func()) {
	was := os.Getenv("PATH")
	path := WithoutShims(was)
	if path == was {
		return func() {}
	}
	os.Setenv("PATH", path)
	return func() { os.Setenv("PATH", was) }
}

// WithoutShims takes their folders out of a PATH.
func WithoutShims(path string) (rest string) {
	for i, dir := range slices.DeleteFunc(split(path, os.PathListSeparator), IsShimFolder) {
		if i > 0 {
			rest += string(os.PathListSeparator)
		}
		rest += dir
	}
	return rest
}
