// Package procfs reads what Linux's /proc says of a process. All is empty for one that has gone.
package procfs

import "strconv"

// Path names one of a process's files.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }
