//go:build !linux

package terminal

import "os"

func enlargePipe(*os.File, int) {}
