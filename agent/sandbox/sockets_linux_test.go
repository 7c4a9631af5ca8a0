package sandbox

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// allreduce sums a megabyte from each rank, which is enough for ranks to read each other's memory.
const allreduce = `import ctypes as c
mpi = c.CDLL("libmpi.so.40", c.RTLD_GLOBAL)
world, integer, add = (c.byref(c.c_int.in_dll(mpi, "ompi_mpi_" + name)) for name in ("comm_world", "int", "op_sum"))
rank, mine, total = c.c_int(), (c.c_int * 2**18)(), (c.c_int * 2**18)()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(world, c.byref(rank))
mine[-1] = rank.value + 1
mpi.MPI_Allreduce(mine, total, len(mine), integer, add, world)
if rank.value == 0: print(total[-1])
mpi.MPI_Finalize()`

func TestMPIRunsWithSocketsOrSaysThatItLackedThem(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		box := newBox(t, mode, Config{Sockets: true})
		printed, exit := shell(t, box, `mpirun --allow-run-as-root --oversubscribe -n 4 `+python+` -Sc "$1"`, allreduce)
		if mode == ModeNamespaces && (printed != "10" || exit.Code != 0) || exit.LackedSockets != (mode == ModeLandlock) {
			t.Errorf("got %+v and %s", exit, printed)
		}
		printed, exit = shell(t, box, `id -u`)
		if mode == ModeNamespaces && printed == "0" || exit.LackedSockets {
			t.Errorf("the next command ran as user %s, with %+v", printed, exit)
		}
	})
}

func TestOwnSocketsReachNothingOutside(t *testing.T) {
	skipIfShort(t)
	given, abstract := t.TempDir(), fmt.Sprint("zing-test-own-", os.Getpid())
	var port string
	for _, address := range [][2]string{{"unix", given + "/s"}, {"unix", "@" + abstract}, {"tcp", "127.0.0.1:0"}} {
		listener, err := net.Listen(address[0], address[1])
		must(t, err)
		defer listener.Close()
		_, port, _ = net.SplitHostPort(listener.Addr().String())
	}
	datagrams, err := net.ListenPacket("unixgram", given+"/d")
	must(t, err)
	defer datagrams.Close()
	const listen = `l = s.socket(); l.bind(("127.0.0.1", int(a[0]))); l.listen(); `
	const otherPort = "4321" // In a namespace of its own, it is always free.
	other := newBox(t, ModeNamespaces, Config{Sockets: true})
	background(t.Context(), t, other, "set -- "+otherPort+"; "+inPython(listen+`print(flush=True); import time; time.sleep(600)`))

	inBothModes(t, func(t *testing.T, mode string) {
		box := newBox(t, mode, Config{Sockets: true, Read: []string{given}})
		allFail(t, box, []string{
			`exec 3<>/dev/tcp/127.0.0.1/$1`, `exec 3<>/dev/tcp/127.0.0.1/$4`,
			inPython(`s.socket(s.AF_UNIX).connect(a[1] + "/s")`), inPython(`s.socket(s.AF_UNIX).connect("\0" + a[2])`),
			inPython(`s.socket(s.AF_UNIX, s.SOCK_DGRAM).sendto(b"x", a[1] + "/d")`),
			inPython(`s.socket(s.AF_INET, s.SOCK_RAW, 1)`), inPython(`s.socket(s.AF_INET, s.SOCK_STREAM, 132)`), inPython(`s.socket(s.AF_VSOCK)`),
			`true </etc/shadow`, `cat /proc/$PPID/environ`, `kill -0 $5`,
		}, port, given, abstract, otherPort, strconv.Itoa(os.Getpid()))
	})

	box := newBox(t, ModeNamespaces, Config{Sockets: true})
	own := []string{inPython(listen + `s.socket().connect(l.getsockname())`), `test "$(wc -l </proc/net/route)" -le 1`}
	if version, _ := ll.LandlockGetABIVersion(); version >= landlockUnixPaths {
		own = append(own, inPython(`l = s.socket(s.AF_UNIX); l.bind("own"); l.listen(); s.socket(s.AF_UNIX).connect("own")`))
	}
	for _, text := range own {
		if printed, exit := shell(t, box, text, port); exit.Code != 0 {
			t.Errorf("`%s` exited with %d: %s", text, exit.Code, printed)
		}
	}
}
