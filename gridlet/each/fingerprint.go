package each

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// hasOwnInstallation tells a link to a program, or a copy of one, that has libraries of its own
// beside it, as in a virtual environment. Its bytes are the original's, and its behaviour is not.
func hasOwnInstallation(path string) bool {
	dir := realFolder(path)
	prefix := filepath.Dir(dir)
	if slices.Contains(systemFolders, dir) || !outputs.Stat(filepath.Join(prefix, "lib")).Mode.IsDir() {
		return false
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && !within(filepath.ToSlash(target), filepath.ToSlash(prefix)) {
		return true
	}
	sum, _ := contentSum(path)
	return slices.ContainsFunc(systemFolders, func(system string) bool {
		other, err := contentSum(filepath.Join(system, filepath.Base(path)))
		return err == nil && other == sum
	})
}

// Fingerprint sums up the program at path, with the interpreter that it names by a path.
// Tasks are shared only between machines on which it is equal.
func Fingerprint(path string) (string, error) {
	stamp := outputs.Stat(path)
	if known, ok := fingerprints.Load(path); ok && known.(fingerprint).stamp == stamp {
		return known.(fingerprint).complete(), nil
	}
	sum, err := contentSum(path)
	if err != nil {
		return "", err
	}
	f := fingerprint{stamp: stamp, sum: sum}
	if hasOwnInstallation(path) {
		f.sum += " " + path
	}
	if words, compiled := interpreterOf(path); !compiled && filepath.IsAbs(words[0]) {
		f.interpreter = words[0]
	}
	fingerprints.Store(path, f)
	return f.complete(), nil
}

// fingerprints and contentSums hold the last answer for each path.
var fingerprints, contentSums sync.Map

type fingerprint struct {
	stamp            outputs.Stamp
	sum, interpreter string
}

func (f fingerprint) complete() string {
	if f.interpreter == "" {
		return f.sum
	}
	sum, _ := contentSum(f.interpreter) // A missing one differs from any that is there.
	return f.sum + " " + sum
}

func contentSum(path string) (string, error) {
	stamp := outputs.Stat(path)
	if known, ok := contentSums.Load(path); ok && known.(fingerprint).stamp == stamp {
		return known.(fingerprint).sum, nil
	}
	if !stamp.Exists() || !stamp.Mode.IsRegular() {
		return "", fmt.Errorf("%s is not a file", path)
	}
	stamp.Settle()
	hash := sha256.New()
	if err := gridlet.CopyFile(hash, path); err != nil {
		return "", err
	}
	sum := fmt.Sprintf("%.12x", hash.Sum(nil))
	contentSums.Store(path, fingerprint{stamp: stamp, sum: sum})
	return sum, nil
}
