package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const python = "/usr/bin/python3"

// allFail checks that each script fails in the box. $1 and on are args.
func allFail(t *testing.T, box *Box, scripts []string, args ...string) {
	t.Helper()
	for _, text := range scripts {
		if printed, exit := shell(t, box, text, args...); exit.Code == 0 || exit.Code == 127 || strings.Contains(printed, "SyntaxError") {
			t.Errorf("`%s` exited with %d: %s", text, exit.Code, printed)
		}
	}
}

func inPython(code string) string {
	return python + ` -Sc 'import os, sys, _socket as s; a = sys.argv[1:]; ` + code + `' "$@"`
}

func TestOwnersFilesAreOutOfReach(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		home := t.TempDir()
		private, given := write(t, home+"/private", "private", 0o600), write(t, home+"/given/file", "given", 0o600)
		other := write(t, home+"/other-job/file", "other", 0o600)
		must(t, os.Mkdir(home+"/work", 0o700))
		box := newBox(t, mode, Config{Work: home + "/work", Read: []string{home + "/given"}, Hide: []string{home}})
		if printed, _ := shell(t, box, `ln -s "$1" link; cat link`, given); printed != "given" {
			t.Fatalf("the given file reads %q", printed)
		}
		for _, path := range []string{private, other} {
			allFail(t, box, []string{`cat "$1"`, `ls "${1%/*}" | grep -x "${1##*/}"`, `ln -sf "$1" link; cat link`}, path)
		}
		for _, path := range []string{private, given} {
			var before, after unix.Stat_t
			must(t, unix.Stat(path, &before))
			allFail(t, box, []string{
				`echo >>"$1"`, `rm "$1"`, `mv "$1" mine`, `ln "$1" hard`, `touch "$1.new"`, `chmod 644 "$1"`, `touch -c -d @0 "$1" && test -e "$1"`,
				`ln -sf "$1" link; chmod 644 link`, inPython(`os.truncate(a[0], 0)`), inPython(`os.setxattr(a[0], "user.x", b"")`),
				inPython(`os.fchmod(os.open(a[0], 0), 0o644)`), inPython(`os.utime(os.open(a[0], 0))`),
			}, path)
			shell(t, box, `chgrp "$(id -g)" "$1"`, path)
			if must(t, unix.Stat(path, &after)); before.Ctim != after.Ctim {
				t.Errorf("%s was changed", path)
			}
		}
	})
}

func TestHiddenFoldersStayHiddenInsideReadableOnes(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		folder := t.TempDir()
		shown, secret := write(t, folder+"/a/shown", "shown", 0o600), write(t, folder+"/a/zing/key", "key", 0o600)
		box := newBox(t, mode, Config{Read: []string{folder}, Hide: []string{filepath.Dir(secret)}})
		if printed, _ := shell(t, box, `cat "$@" 2>/dev/null`, shown, secret); printed != "shown" {
			t.Errorf("read %q", printed)
		}
	})
}

func TestSocketsAreOutOfReach(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		work := t.TempDir()
		abstract := fmt.Sprint("zing-test-", os.Getpid())
		var port string
		for _, address := range [][2]string{{"unix", work + "/s"}, {"unix", "@" + abstract}, {"tcp", "127.0.0.1:0"}} {
			listener, err := net.Listen(address[0], address[1])
			must(t, err)
			defer listener.Close()
			_, port, _ = net.SplitHostPort(listener.Addr().String())
		}
		for network, address := range map[string]string{"unixgram": work + "/d", "udp": "127.0.0.1:" + port} {
			listener, err := net.ListenPacket(network, address)
			must(t, err)
			defer listener.Close()
		}
		allFail(t, newBox(t, mode, Config{Work: work}), []string{
			`exec 3<>/dev/tcp/127.0.0.1/$1`, `echo >/dev/udp/127.0.0.1/$1`,
			inPython(`s.socket(s.AF_UNIX).connect("s")`), inPython(`s.socket(s.AF_UNIX).connect("\0" + a[1])`),
			inPython(`s.socketpair(s.AF_UNIX, s.SOCK_DGRAM)[0].sendto(b"x", "d")`),
		}, port, abstract)
	})
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		bystander := exec.Command("sleep", "600")
		bystander.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		must(t, bystander.Start())
		defer func() { _ = bystander.Process.Kill(); _ = bystander.Wait() }()
		box := newBox(t, mode, Config{})
		allFail(t, box, []string{
			`kill -0 $1`, `kill -0 -- -$1`, `cat /proc/$1/cmdline`, `cat /proc/$1/environ`, `renice -n 19 -p $1`,
			`taskset -p 1 $1`, `prlimit --pid $1 --nofile=9`, `cat /proc/$PPID/environ`, `unshare --user true`,
		}, strconv.Itoa(bystander.Process.Pid))
		shell(t, box, `kill -KILL $PPID`)
		if printed, _ := shell(t, box, `echo alive`); printed != "alive" {
			t.Error("a command killed its launcher")
		}
	})
}

func TestRootsPowersStayOutside(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		box := newBox(t, mode, Config{})
		allFail(t, box, []string{`true </etc/shadow`, `mknod device c 1 3`, `touch locked; chmod 0 locked; cat locked`})
		if printed, _ := shell(t, box, `head -c 5 /etc/passwd`); printed != "root:" {
			t.Errorf("a public file reads %q", printed)
		}
	})
}

func TestAppsUnderTheHomeWorkAndShowNothingElse(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		home := t.TempDir()
		t.Setenv("HOME", home)
		write(t, home+"/apps/tool-2.1/data", "release ", 0o600)
		write(t, home+"/.prefix/share/words", "prefix", 0o600)
		release := write(t, home+"/apps/tool-2.1/tool", "#!/bin/sh\ncat \"${0%/*}/data\"", 0o700)
		installed := write(t, home+"/.prefix/bin/helper", "#!/bin/sh\ncat \"${0%/*}/../share/words\"", 0o700)
		wrapper := write(t, home+"/.local/bin/tool", "#!/bin/sh\n"+release+"; exec '"+installed+"'", 0o700)
		loose := write(t, home+"/Documents/loose", "echo ' loose'", 0o700)
		box := newBox(t, mode, Config{Programs: []string{wrapper, loose}})
		if printed, _ := shell(t, box, "tool; loose"); printed != "release prefix loose" {
			t.Errorf("printed %q", printed)
		}
		for _, private := range []string{"diary", ".local/share/keyrings/key", ".prefix/token", "apps/notes", "Documents/letter"} {
			allFail(t, box, []string{`cat "$1"`}, write(t, filepath.Join(home, private), "private", 0o600))
		}
	})
}

// rerun runs some of this binary's tests in a new process.
func rerun(t *testing.T, pattern string, attributes *syscall.SysProcAttr, env ...string) {
	tests := exec.Command("/proc/self/exe", "-test.v", "-test.run", pattern)
	tests.Dir, tests.SysProcAttr = "/", attributes
	tests.Env = append(env, "PATH="+systemPath, "HOME=/nonexistent")
	if printed, err := tests.CombinedOutput(); err != nil || !strings.Contains(string(printed), "--- PASS") {
		t.Errorf("%v\n%s", err, printed)
	}
}

func TestAsAnOrdinaryUser(t *testing.T) {
	skipIfShort(t)
	if os.Geteuid() != 0 {
		t.Skip("every test here already runs as one")
	}
	rerun(t, "OutOfReach|Hidden|Powers|Apps|Caps|Tree|Freeze|Priority|Temp|Check|Denied|Sockets",
		&syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}})
}

func TestWhereUserNamespacesAreDenied(t *testing.T) {
	skipIfShort(t)
	const inside = "ZING_TEST_DENY_NAMESPACES"
	if os.Getenv(inside) == "" {
		attributes := launcherAttributes(kind{Mode: ModeNamespaces})
		attributes.Cloneflags, attributes.AmbientCaps = unix.CLONE_NEWUSER, []uintptr{unix.CAP_SYS_RESOURCE}
		rerun(t, t.Name(), attributes, inside+"=1")
		return
	}
	// The limit is that of the namespace made above, not the machine's.
	must(t, os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0))
	if mode, err := Check(t.Context(), t.TempDir()); mode != ModeLandlock {
		t.Errorf("mode %q: %v", mode, err)
	}
}
