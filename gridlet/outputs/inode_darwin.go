package outputs

import "syscall"

func times(raw *syscall.Stat_t) (changed, accessed int64) {
	return raw.Ctimespec.Nano(), raw.Atimespec.Nano()
}

// openForWriting is false, as the system can't be asked.
func openForWriting(string) bool { return false }
