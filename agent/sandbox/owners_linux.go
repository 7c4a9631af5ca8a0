package sandbox

import (
	"encoding/binary"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A box has one user and one group, and the kernel can show no others. So the supervisor answers getgroups(2), and with Root.Owners stat(2).
// The file system tells it of another's file in the upper halves of two times' seconds. No program can set those of the time of change.

// MarkOwner gives the seconds of change and of access that show a file as another's.
func MarkOwner(changed, accessed uint64, uid, gid uint32) (markedChange, markedAccess uint64) {
	return uint64(uid+1)<<32 | changed&math.MaxUint32, uint64(gid)<<32 | accessed&math.MaxUint32
}

// unmarkOwner reports whether a file was marked.
func unmarkOwner(stat *unix.Stat_t) bool {
	if stat.Ctim.Sec>>32 == 0 {
		return false
	}
	stat.Uid, stat.Gid = uint32(stat.Ctim.Sec>>32)-1, uint32(stat.Atim.Sec>>32)
	stat.Ctim.Sec &= math.MaxUint32
	stat.Atim.Sec &= math.MaxUint32
	return true
}

// statCall says which of a system call's arguments is what. Each is -1 if it has none.
type statCall struct {
	folder, path, flags, result int
	// link means that it doesn't follow one.
	link bool
}

// target is the file that a call asks about, as the supervisor can name it.
func (c statCall) target(q notification) (path string, flags int, err error) {
	folder, name := int32(unix.AT_FDCWD), ""
	if c.folder >= 0 {
		folder = int32(q.parameters[c.folder])
	}
	if c.flags >= 0 {
		flags = int(q.parameters[c.flags])
	} else if c.link {
		flags = unix.AT_SYMLINK_NOFOLLOW
	}
	if c.path >= 0 {
		name, err = q.text(q.parameters[c.path])
	}
	if name != "" {
		return q.locate(folder, name), flags & unix.AT_SYMLINK_NOFOLLOW, err
	} else if c.path >= 0 && flags&unix.AT_EMPTY_PATH == 0 {
		err = unix.ENOENT
	}
	return q.locate(folder, ""), 0, err
}

// answer leaves all but another's file on the Root to the kernel, so a command learns nothing here that it couldn't see.
func (c statCall) answer(q notification, rootDevice uint64) response {
	var stat unix.Stat_t
	path, flags, err := c.target(q)
	if err != nil || unix.Fstatat(unix.AT_FDCWD, path, &stat, flags) != nil || stat.Dev != rootDevice || !unmarkOwner(&stat) {
		return q.proceed()
	}
	if q.call != unix.SYS_STATX {
		return q.write(q.parameters[c.result], bytesOf(&stat))
	}
	var extended unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, flags, int(uint32(q.parameters[3])), &extended) != nil || extended.Ino != stat.Ino {
		return q.proceed()
	}
	extended.Uid, extended.Gid, extended.Ctime.Sec, extended.Atime.Sec = stat.Uid, stat.Gid, stat.Ctim.Sec, stat.Atim.Sec
	return q.write(q.parameters[c.result], bytesOf(&extended))
}

// listGroups answers getgroups(2).
func listGroups(q notification, groups []int) response {
	answer, room := response{id: q.id}, int(int32(q.parameters[0]))
	if room != 0 && room < len(groups) {
		return response{id: q.id, errno: -int32(unix.EINVAL)}
	}
	if room != 0 && len(groups) > 0 {
		var list []byte
		for _, group := range groups {
			list = binary.NativeEndian.AppendUint32(list, uint32(group))
		}
		answer = q.write(q.parameters[1], list)
	}
	answer.value = int64(len(groups))
	return answer
}

func bytesOf[T unix.Stat_t | unix.Statx_t | unix.Termios | unix.Winsize | [2]unix.Timespec](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
