package outputs

import "syscall"

func changeTime(raw *syscall.Stat_t) int64 { return raw.Ctimespec.Nano() }

// openForWriting is false, as the system can't be asked.
func openForWriting(string) bool { return false }
