package donate

import (
	"fmt"
	"path/filepath"

	"zing/agent/sandbox"
	"zing/gridlet/each"
)

// mostHelpers bounds the programs that one task may have this machine read.
const mostHelpers = 256

// checkHelpers refuses a task whose script would start another version of a program than on the submitter.
func (p program) checkHelpers(helpers map[string]string) error {
	if len(helpers) > mostHelpers {
		return fmt.Errorf("its script names more than the limit of %d programs", mostHelpers)
	}
	for name, want := range helpers {
		if filepath.Base(name) != name {
			return fmt.Errorf("%.80q is not a program's name", name)
		}
		// A sandbox looks beside its own program, unless that is among the system's.
		path, err := sandbox.LookPath(name, nil)
		if system, _ := sandbox.LookPath(filepath.Base(p.path), nil); system != p.path {
			if beside, missing := sandbox.LookPath(filepath.Join(filepath.Dir(p.path), name), nil); missing == nil {
				path, err = beside, nil
			}
		}
		if err != nil {
			return fmt.Errorf("its script names %.80q, which is not installed there", name)
		}
		if sum, _ := each.Fingerprint(path); sum != want {
			return fmt.Errorf("it has another version of %.80q", name)
		}
	}
	return nil
}
