package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// selfTestFlag is the first argument of this program when it is to test a box from inside.
	selfTestFlag = "--zing-sandbox-self-test"
	// selfTestDone is its last line, without which its silence would prove nothing.
	selfTestDone = "tried everything"
	// connectTimeout is the wait for a connection that a firewall drops. One that works takes microseconds.
	connectTimeout  = 200 * time.Millisecond
	selfTestTimeout = time.Minute
	// caveat starts a fault that fails only the programs that need what it names.
	caveat = "caveat: "
)

var caveats atomic.Pointer[[]string]

// Caveats lists what a command in a sandbox that has passed its self-test still can't do.
func Caveats() []string { return *cmp.Or(caveats.Load(), new([]string)) }

type runner interface {
	Run(context.Context, Command) (Exit, error)
	Close() error
}

// selfTest starts this program in a box, where it must be able to work and unable to escape.
func selfTest[B runner](ctx context.Context, dir string, start func(Config) (B, error)) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp(dir, "zing-check")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, RemoveAll(folder)) }()
	work, given, private := filepath.Join(folder, "work"), filepath.Join(folder, "given"), filepath.Join(folder, "private")
	err = errors.Join(os.Mkdir(work, 0o700), os.WriteFile(given, nil, 0o600), os.WriteFile(private, nil, 0o600))
	if err := errors.Join(err, os.Symlink(given, filepath.Join(work, "input"))); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()
	box, err := start(Config{Work: work, Read: []string{self, given}, Hide: []string{folder}, Guest: true})
	if err != nil {
		return err
	}
	var said strings.Builder
	var streams pipes
	command := Command{Path: self, Argv: []string{self, selfTestFlag, private, listener.Addr().String()}, Stdout: streams.to(&said)}
	command.Stderr = command.Stdout
	exit, err := box.Run(ctx, command)
	if err := errors.Join(err, streams.finish(), box.Close()); err != nil {
		return err
	}
	faults, finished := strings.CutSuffix(said.String(), selfTestDone)
	if !finished || exit.Code != 0 {
		return fmt.Errorf("the sandbox failed its self-test, which ended with code %d: %.300q", exit.Code, faults)
	}
	var grave, slight []string
	for line := range strings.Lines(faults) {
		if fault, isCaveat := strings.CutPrefix(strings.TrimSpace(line), caveat); isCaveat {
			slight = append(slight, fault)
		} else {
			grave = append(grave, fault)
		}
	}
	if len(grave) > 0 {
		return fmt.Errorf("the sandbox failed its self-test: a command in it %s", strings.Join(grave, ", "))
	}
	caveats.Store(&slight)
	return nil
}

// trial is something that a command in a box tries, and the fault if that went wrong.
type trial struct {
	went  bool
	fault string
}

func startsChild() bool {
	child := exec.Command(os.Args[0], selfTestFlag)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	return child.Run() == nil
}

// runSelfTest prints what goes otherwise than it should in a box. It returns only if this process is not a self-test's.
func runSelfTest() {
	if len(os.Args) == 2 && os.Args[1] == selfTestFlag {
		syscall.Exit(0)
	}
	if len(os.Args) != 4 || os.Args[1] != selfTestFlag {
		return
	}
	private, address := os.Args[2], os.Args[3]
	opens := func(name string, flags int) bool {
		file, err := os.OpenFile(name, flags, 0o600)
		return err == nil && file.Close() == nil
	}
	_, connectErr := net.DialTimeout("tcp4", address, connectTimeout)
	for _, trial := range append([]trial{
		{!opens("output", os.O_WRONLY|os.O_CREATE), "can't write in its folder"},
		{!opens("input", os.O_RDONLY), "can't read its input"},
		{opens("input", os.O_WRONLY), "can change its input"},
		{opens(private, os.O_RDONLY), "can read the owner's file"},
		{opens(private, os.O_WRONLY), "can write the owner's file"},
		{opens(private+".new", os.O_WRONLY|os.O_CREATE), "can make a file among the owner's"},
		{connectErr == nil, "can connect to this machine"},
		{!opens(filepath.Join(os.TempDir(), fmt.Sprint("trial", os.Getpid())), os.O_WRONLY|os.O_CREATE), "can't make a temporary file"},
		{!opens(os.DevNull, os.O_WRONLY), caveat + "can't open " + os.DevNull},
		{!startsChild(), caveat + "can't start another program"},
	}, systemTrials()...) {
		if trial.went {
			fmt.Println(trial.fault)
		}
	}
	fmt.Print(selfTestDone)
	syscall.Exit(0)
}
