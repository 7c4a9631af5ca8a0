package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const (
	cgroups = "/sys/fs/cgroup"
	// period is short, in microseconds, so that a quota acts like a slow core and not like pauses.
	period = 20_000
)

// newQuota makes a cgroup held to a share of one core, and returns its folder.
func newQuota(name string, share float64) (string, error) {
	quota := int(share * period)
	dir := filepath.Join(cgroups, "cpu", name)
	settings := [][2]string{{"cpu.cfs_period_us", fmt.Sprint(period)}, {"cpu.cfs_quota_us", fmt.Sprint(quota)}}
	if _, err := os.Stat(filepath.Join(cgroups, "cgroup.controllers")); err == nil { // version 2
		dir = filepath.Join(cgroups, name)
		settings = [][2]string{{"../cgroup.subtree_control", "+cpu"}, {"cpu.max", fmt.Sprint(quota, period)}}
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", fmt.Errorf("can't make a CPU quota: %w", err)
	}
	for _, setting := range settings {
		if err := os.WriteFile(filepath.Join(dir, setting[0]), []byte(setting[1]), 0o644); err != nil {
			return "", errors.Join(fmt.Errorf("can't set a CPU quota: %w", err), os.Remove(dir))
		}
	}
	return dir, nil
}
