package procfs

import (
	"math"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// headSize is above the size of a stat file.
const headSize = 2048

// Read returns a whole file. It takes half of os.ReadFile's system calls.
func Read(pid int, name string) string { return read(pid, name, math.MaxInt) }

// Head returns a file's start, in a single read.
func Head(pid int, name string) string { return read(pid, name, 1) }

func read(pid int, name string, reads int) string {
	fd, err := unix.Open(Path(pid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text strings.Builder
	var buffer [headSize]byte
	for range reads {
		n, _ := unix.Read(fd, buffer[:])
		if n <= 0 {
			break
		}
		text.Write(buffer[:n])
	}
	return text.String()
}

// Processes lists all that this process can see.
func Processes() []int { return numbersIn("/proc") }

// ThreadIDs lists the threads of a process, or of the process that a thread belongs to.
func ThreadIDs(pid int) []int { return numbersIn(Path(pid, "task")) }

func numbersIn(dir string) (ids []int) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0) // Use as many as were read.
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// Children lists the processes that a thread has started. It is empty for a kernel without CONFIG_PROC_CHILDREN.
func Children(pid, tid int) (ids []int) {
	for child := range strings.FieldsSeq(Read(pid, "task/"+strconv.Itoa(tid)+"/children")) {
		id, _ := strconv.Atoi(child)
		ids = append(ids, id)
	}
	return ids
}

// The fields of a stat file that follow the name.
const (
	State    = 0
	Parent   = 1
	Group    = 2
	Terminal = 4
	Threads  = 17
	Started  = 19
)

// Stat reads a process's or a thread's stat file, whose fields are nil if it has gone.
func Stat(pid int, file string) (name string, fields []string) {
	stat := Head(pid, file)
	start, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if fields = strings.SplitN(stat[min(end+2, len(stat)):], " ", Started+2); start < 0 || len(fields) <= Started {
		return "", nil
	}
	return stat[start+1 : end], fields
}
