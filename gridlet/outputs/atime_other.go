//go:build !linux

package outputs

import "os"

// KeepAccessTime does nothing here.
func KeepAccessTime(*os.File) {}
