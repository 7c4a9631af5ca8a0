package sandbox

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const confinementMode = ModeSeatbelt

// Remedy is what to try if no sandbox works.
const Remedy = "start the agent from a program that is not itself in a sandbox, on a macOS that has /usr/bin/sandbox-exec"

// systemFolders hold installed software and its settings. /System itself would bring the owner's files, in its Volumes.
var systemFolders = []string{
	"/usr", "/bin", "/sbin", "/etc", "/opt", "/nix/store", "/Applications",
	"/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes",
	"/Library/Apple", "/Library/Developer", "/Library/Fonts", "/Library/Frameworks",
	"/var/db/dyld", "/var/db/timezone", "/var/select",
}

// serviceData is where package managers keep the owner's databases and logs, among the software.
var serviceData = []string{"/opt/homebrew/var", "/opt/local/var", "/usr/local/var"}

//go:embed seatbelt.sb
var seatbelt string

// newConfinement passes each path as a parameter, so that no name is ever read as part of the profile.
func newConfinement(config Config) (*confinement, error) {
	config.Hide = slices.Concat(config.Hide, serviceData)
	files, err := newLayout(config)
	if err != nil {
		return nil, err
	}
	var words []string
	if config.Guest {
		words = []string{"/usr/sbin/taskpolicy", "-d", "throttle", "/usr/bin/nice", "-n", "20"}
	}
	words = append(words, "/usr/bin/sandbox-exec", "-D", "WORK="+files.Work)
	rules := []string{seatbelt}
	for i, path := range files.Readable {
		words = append(words, "-D", fmt.Sprintf("READ%d=%s", i, path))
		rules = append(rules, fmt.Sprintf(`(allow file-read* file-map-executable process-exec (subpath (param "READ%d")))`, i))
	}
	return &confinement{append(words, "-p", strings.Join(rules, "\n"))}, nil
}

// scratchUse is the bytes that a box's commands have written. It stops counting once past most.
func (*confinement) scratchUse(work string, most int64) int64 { return DiskUse(work, most) }

func (f *processGroup) members() (members []int32) {
	group, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", f.leader.Process.Pid) // They may all have gone.
	for _, member := range group {
		members = append(members, member.Proc.P_pid)
	}
	return members
}
