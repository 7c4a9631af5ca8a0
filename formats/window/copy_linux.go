package window

import (
	"os"

	"golang.org/x/sys/unix"
)

// kernelCopy copies what it can, and says how much. The ordinary copy of
// the remainder reports any failure that is more than a refusal.
func kernelCopy(to, from *os.File, position, offset, n int64) (copied int64) {
	// Between steps, closing either file stops the copy.
	const step = 32 << 20
	for copied < n {
		done := 0
		withDescriptor(from, func(source int) {
			withDescriptor(to, func(target int) {
				done, _ = unix.CopyFileRange(source, &offset, target, &position, int(min(n-copied, step)), 0)
			})
		})
		if done <= 0 {
			break
		}
		copied += int64(done)
	}
	return copied
}

// reserve allocates disk space in one step, which spares each write the work. It may fail harmlessly.
func reserve(file *os.File, offset, n int64) {
	withDescriptor(file, func(target int) { _ = unix.Fallocate(target, unix.FALLOC_FL_KEEP_SIZE, offset, n) })
}

// withDescriptor does nothing if the file is closed. Unlike Fd, it keeps
// the number from being reused meanwhile, and leaves a pipe's deadlines working.
func withDescriptor(file *os.File, use func(int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(descriptor uintptr) { use(int(descriptor)) })
	}
}
