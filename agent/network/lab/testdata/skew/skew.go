package main

import (
	"os"
	"path/filepath"
	"syscall"
)

// skew points to the seconds that are added to the wall clock.
var skew *byte

func divertClock()

// The file is mapped, so the clock jumps as soon as a test writes to it.
func init() {
	file, err := os.Open(filepath.Join(os.Getenv("ZING_HOME"), "skew"))
	if err != nil {
		return
	}
	defer file.Close()
	mapped, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	skew = &mapped[0]
	divertClock()
}
