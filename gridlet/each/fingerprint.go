package each

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// fingerprints holds the last fingerprint of each path.
var fingerprints sync.Map

type stampedSum struct {
	stamp outputs.Stamp
	sum   string
}

// Fingerprint sums up the program at path. Tasks are shared only between machines on which it is equal.
func Fingerprint(path string) (string, error) {
	stamp := outputs.Stat(path)
	if known, ok := fingerprints.Load(path); ok && known.(stampedSum).stamp == stamp {
		return known.(stampedSum).sum, nil
	}
	stamp.Settle()
	hash := sha256.New()
	if err := gridlet.CopyFile(hash, path); err != nil {
		return "", err
	}
	sum := fmt.Sprintf("%.16x", hash.Sum(nil))
	fingerprints.Store(path, stampedSum{stamp, sum})
	return sum, nil
}
