package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	// maxMembers bounds the processes of a job, so that all can be listed.
	maxMembers = 4096
	// stopRounds bounds the chase after processes that start others as they are stopped.
	stopRounds = 16
	// endPatience is how long killed processes have to let go of their files.
	endPatience = 20 * time.Second
)

var (
	ntdll          = windows.NewLazySystemDLL("ntdll.dll")
	suspendProcess = ntdll.NewProc("NtSuspendProcess")
	resumeProcess  = ntdll.NewProc("NtResumeProcess")
)

// processGroup is a job object. No process can leave it, and all die with the agent, which holds its only handle.
type processGroup struct {
	job, leader windows.Handle
	stopped     map[int32]windows.Handle
}

func startGroup(command Command, config Config, confined *confinement) (*processGroup, error) {
	if ending := strings.ToLower(filepath.Ext(command.Path)); ending == ".bat" || ending == ".cmd" {
		return nil, fmt.Errorf("%s is a batch file, whose arguments cmd would read as commands; name the program that it starts", command.Path)
	}
	job, err := newJob(config.Guest, confined != nil)
	if err != nil {
		return nil, fmt.Errorf("can't make a job object: %w", err)
	}
	started, err := startSuspended(command, confined)
	if err != nil {
		return nil, errors.Join(&fs.PathError{Op: "start", Path: command.Path, Err: err}, windows.CloseHandle(job))
	}
	defer windows.CloseHandle(started.Thread) //nolint:errcheck // It is open.
	f := &processGroup{job: job, leader: started.Process, stopped: map[int32]windows.Handle{}}
	if err = windows.AssignProcessToJobObject(job, f.leader); err == nil {
		_, err = windows.ResumeThread(started.Thread)
	}
	if err != nil {
		return nil, errors.Join(err, windows.TerminateProcess(f.leader, exitKilled), f.close())
	}
	return f, nil
}

func newJob(guest, confined bool) (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	basic := &limits.BasicLimitInformation
	basic.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION | windows.JOB_OBJECT_LIMIT_ACTIVE_PROCESS
	basic.ActiveProcessLimit = maxMembers
	if guest {
		basic.LimitFlags, basic.PriorityClass = basic.LimitFlags|windows.JOB_OBJECT_LIMIT_PRIORITY_CLASS, windows.IDLE_PRIORITY_CLASS
	}
	err = setLimits(job, windows.JobObjectExtendedLimitInformation, &limits)
	if err == nil && confined {
		const wholeDesktop = 0xff // The clipboard, other programs' windows, the display, logging off and the rest.
		err = setLimits(job, windows.JobObjectBasicUIRestrictions, &windows.JOBOBJECT_BASIC_UI_RESTRICTIONS{UIRestrictionsClass: wholeDesktop})
	}
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}

// These two call Windows themselves, since a pointer stays valid only inside the call that makes it a number.
var (
	kernel32 = windows.NewLazySystemDLL("kernel32.dll")
	setJob   = kernel32.NewProc("SetInformationJobObject")
	queryJob = kernel32.NewProc("QueryInformationJobObject")
)

func setLimits[T any](job windows.Handle, class uintptr, limits *T) error {
	if ok, _, err := setJob.Call(uintptr(job), class, uintptr(unsafe.Pointer(limits)), unsafe.Sizeof(*limits)); ok == 0 {
		return err
	}
	return nil
}

// query leaves the answer as it is if Windows gives none.
func query[T any](job windows.Handle, class uintptr, answer *T) {
	_, _, _ = queryJob.Call(uintptr(job), class, uintptr(unsafe.Pointer(answer)), unsafe.Sizeof(*answer), 0)
}

// startSuspended makes a process that has run nothing yet, and holds no handle of the agent's but its three streams.
func startSuspended(command Command, confined *confinement) (started windows.ProcessInformation, err error) {
	var streams [3]windows.Handle
	for i, file := range []*os.File{command.Stdin, command.Stdout, command.Stderr} {
		if streams[i], err = inheritable(file); err != nil {
			return started, err
		}
		defer windows.CloseHandle(streams[i]) //nolint:errcheck // It is open.
	}
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return started, err
	}
	defer attributes.Delete()
	err = attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&streams), unsafe.Sizeof(streams))
	if err == nil && confined != nil {
		err = confined.enter(attributes)
	}
	path, pathErr := windows.UTF16PtrFromString(command.Path)
	line, lineErr := windows.UTF16PtrFromString(windows.ComposeCommandLine(command.Argv))
	dir, dirErr := windows.UTF16PtrFromString(command.Dir)
	if err := errors.Join(err, pathErr, lineErr, dirErr); err != nil {
		return started, err
	}
	if slices.ContainsFunc(command.Env, func(entry string) bool { return strings.ContainsRune(entry, 0) }) {
		return started, fs.ErrInvalid
	}
	env := utf16.Encode([]rune(strings.Join(command.Env, "\x00") + "\x00\x00"))
	info := windows.StartupInfoEx{ProcThreadAttributeList: attributes.List()}
	info.Cb, info.Flags = uint32(unsafe.Sizeof(info)), windows.STARTF_USESTDHANDLES
	info.StdInput, info.StdOutput, info.StdErr = streams[0], streams[1], streams[2]
	const flags = windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW | windows.CREATE_UNICODE_ENVIRONMENT | windows.EXTENDED_STARTUPINFO_PRESENT
	err = windows.CreateProcess(path, line, nil, nil, true, flags, &env[0], dir, &info.StartupInfo, &started)
	return started, err
}

func inheritable(file *os.File) (handle windows.Handle, err error) {
	if file == nil {
		if file, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
			return 0, err
		}
		defer file.Close()
	}
	self := windows.CurrentProcess()
	err = windows.DuplicateHandle(self, windows.Handle(file.Fd()), self, &handle, 0, true, windows.DUPLICATE_SAME_ACCESS)
	return handle, err
}

// wait returns when the first process has ended.
func (f *processGroup) wait() Exit {
	code := uint32(exitKilled)
	if _, err := windows.WaitForSingleObject(f.leader, windows.INFINITE); err == nil {
		_ = windows.GetExitCodeProcess(f.leader, &code) // It has ended, so it has one.
	}
	var account struct {
		user, kernel int64 // In steps of 100 ns.
		_            [2]int64
		_            [4]uint32
	}
	query(f.job, windows.JobObjectBasicAccountingInformation, &account)
	return Exit{Code: int(code), CPU: time.Duration(account.user+account.kernel) * 100}
}

func (f *processGroup) members() (members []int32) {
	var list struct {
		_, count uint32
		ids      [maxMembers]uintptr
	}
	query(f.job, windows.JobObjectBasicProcessIdList, &list)
	for _, id := range list.ids[:list.count] {
		members = append(members, int32(id))
	}
	return members
}

// terminate does nothing, as Windows has no way to ask.
func (*processGroup) terminate() {}

func (f *processGroup) stop() {
	for round, before := 0, -1; round < stopRounds && len(f.stopped) > before; round++ {
		before = len(f.stopped)
		for _, id := range f.members() {
			if _, done := f.stopped[id]; done {
				continue
			}
			if process, err := windows.OpenProcess(windows.PROCESS_SUSPEND_RESUME, false, uint32(id)); err == nil {
				_, _, _ = suspendProcess.Call(uintptr(process)) // It may have gone.
				f.stopped[id] = process
			}
		}
	}
}

func (f *processGroup) wake() {
	for _, process := range f.stopped {
		_, _, _ = resumeProcess.Call(uintptr(process)) // It may have gone.
		_ = windows.CloseHandle(process)
	}
	clear(f.stopped)
}

func (f *processGroup) kill() { _ = windows.TerminateJobObject(f.job, exitKilled) } // Closing the job does it too.

// close waits for the last process, because Windows neither moves nor removes a folder that one is in.
func (f *processGroup) close() error {
	f.kill()
	f.wake()
	for began := time.Now(); len(f.members()) > 0 && time.Since(began) < endPatience; {
		time.Sleep(time.Millisecond)
	}
	return errors.Join(windows.CloseHandle(f.leader), windows.CloseHandle(f.job))
}
