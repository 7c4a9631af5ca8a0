//go:build !linux

package window

import "os"

func kernelCopy(_, _ *os.File, _, _, _ int64) int64 { return 0 }

func reserve(*os.File, int64, int64) {}
