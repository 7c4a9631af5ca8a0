package owner

import (
	"context"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32             = windows.NewLazySystemDLL("kernel32.dll")
	getTickCount         = kernel32.NewProc("GetTickCount")
	getSystemPowerStatus = kernel32.NewProc("GetSystemPowerStatus")
	setExecutionState    = kernel32.NewProc("SetThreadExecutionState")
	getLastInputInfo     = windows.NewLazySystemDLL("user32.dll").NewProc("GetLastInputInfo")
	powerInformation     = windows.NewLazySystemDLL("powrprof.dll").NewProc("CallNtPowerInformation")
	sendSessionMessage   = windows.NewLazySystemDLL("wtsapi32.dll").NewProc("WTSSendMessageW")
)

// desktop is the session that the agent runs in.
type desktop struct{}

func (desktop) read(context.Context) presence {
	// Windows tells only of this session's input, so someone else's at the screen would go unseen.
	var session uint32
	if windows.ProcessIdToSessionId(windows.GetCurrentProcessId(), &session) != nil || session != windows.WTSGetActiveConsoleSessionId() {
		return presence{unknown: true}
	}
	var input struct{ size, tick uint32 }
	input.size = uint32(unsafe.Sizeof(input))
	if ok, _, _ := getLastInputInfo.Call(uintptr(unsafe.Pointer(&input))); ok == 0 {
		return presence{unknown: true}
	}
	now, _, _ := getTickCount.Call()
	// Ticks wrap around after 49.7 days, and the input's can be a little ahead.
	const wrap = 1 << 32 * time.Millisecond
	idle := time.Duration(uint32(now)-input.tick) * time.Millisecond
	if idle > wrap-time.Minute {
		idle = 0
	}
	return presence{idle: idle, inhibited: screenKeptAwake(), display: "Windows"}
}

func (desktop) close() {}

func screenKeptAwake() bool {
	const systemExecutionState, displayRequired = 16, 2
	var state uint32
	status, _, _ := powerInformation.Call(systemExecutionState, 0, 0, uintptr(unsafe.Pointer(&state)), unsafe.Sizeof(state))
	return status == 0 && state&displayRequired != 0
}

// holdOffSleep keeps a thread for the hold, which belongs to that thread.
func holdOffSleep(context.Context) (release func()) {
	const continuous, systemRequired = 0x80000000, 1
	released := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		_, _, _ = setExecutionState.Call(continuous | systemRequired) // If it fails, the machine sleeps as it would have.
		<-released
		_, _, _ = setExecutionState.Call(continuous)
	}()
	return func() { close(released) }
}

func onBattery() bool {
	var status struct {
		mains uint8
		_     [3]uint8
		_     [2]uint32
	}
	ok, _, _ := getSystemPowerStatus.Call(uintptr(unsafe.Pointer(&status)))
	return ok != 0 && status.mains == 0
}

// notifyDesktop shows a message on the owner's screen, and doesn't wait for them to close it.
func notifyDesktop(_ context.Context, text string) error {
	const thisServer, thisSession, noTimeout, noWait = 0, 0xffffffff, 0, 0
	message, err := windows.UTF16FromString(text)
	if err != nil {
		return err
	}
	title := []uint16{'Z', 'i', 'n', 'g', 0}
	var response uint32
	ok, _, err := sendSessionMessage.Call(thisServer, thisSession,
		uintptr(unsafe.Pointer(&title[0])), uintptr(2*(len(title)-1)), uintptr(unsafe.Pointer(&message[0])), uintptr(2*(len(message)-1)),
		windows.MB_ICONINFORMATION, noTimeout, uintptr(unsafe.Pointer(&response)), noWait)
	if ok == 0 {
		return err
	}
	return nil
}
