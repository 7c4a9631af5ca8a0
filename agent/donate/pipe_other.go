//go:build !linux

package donate

import "os"

func widenPipe(*os.File) {}
