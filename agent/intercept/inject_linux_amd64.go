package intercept

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

// The code segments of 64-bit and of 32-bit programs.
const segment64, segment32 = 0x33, 0x23

// systemCall is `mov eax, NUMBER; syscall`.
func systemCall(number uint32) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte{0xb8}, number), 0x0f, 0x05)
}

// exitWith is `mov edi, CODE` and then exit_group.
func exitWith(code int) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte{0xbf}, uint32(code)), systemCall(unix.SYS_EXIT_GROUP)...)
}

// inject has a stopped process go on with other code, which must not return.
func inject(pid int, registers *unix.PtraceRegs, code []byte) error {
	// The start of the page has room, wherever in it the process stands.
	registers.Rip, registers.Cs = registers.Rip&^uint64(os.Getpagesize()-1), segment64
	if _, err := unix.PtracePokeText(pid, uintptr(registers.Rip), code); err != nil {
		return err
	}
	return unix.PtraceSetRegs(pid, registers)
}

func injectExit(pid, code int) error {
	var registers unix.PtraceRegs
	if err := unix.PtraceGetRegs(pid, &registers); err != nil {
		return err
	}
	return inject(pid, &registers, exitWith(code))
}

// injectExec puts execve's arguments below the stack: the path, the words, and the two lists of their addresses.
func injectExec(pid int, path string, argv, env []string) error {
	const pointerSize, cannotRun = 8, 126
	var registers unix.PtraceRegs
	if err := unix.PtraceGetRegs(pid, &registers); err != nil {
		return err
	}
	tableSize := pointerSize * (len(argv) + len(env) + 2)
	size := tableSize
	for _, word := range slices.Concat([]string{path}, argv, env) {
		size += len(word) + 1
	}
	start := (registers.Rsp - uint64(size)) &^ (pointerSize - 1)
	table, text := make([]byte, 0, size), append([]byte(path), 0)
	for _, list := range [][]string{argv, env} {
		for _, word := range list {
			table = binary.LittleEndian.AppendUint64(table, start+uint64(tableSize+len(text)))
			text = append(append(text, word...), 0)
		}
		table = binary.LittleEndian.AppendUint64(table, 0)
	}
	memory, err := os.OpenFile(procfs.Path(pid, "mem"), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = memory.WriteAt(append(table, text...), int64(start))
	if err := errors.Join(err, memory.Close()); err != nil {
		return err
	}
	registers.Rdi, registers.Rsi, registers.Rdx = start+uint64(tableSize), start, start+uint64(pointerSize*(len(argv)+1))
	return inject(pid, &registers, append(systemCall(unix.SYS_EXECVE), exitWith(cannotRun)...))
}
