package owner

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/ebitengine/purego"

	"zing/descriptors/expression"
)

// ioKit holds the calls of IOKit, and of CoreFoundation beneath it, that Zing makes.
type ioKit struct {
	serviceMatching func(class string) uintptr
	matchingService func(port uint32, matching uintptr) uint32
	copyProperty    func(entry uint32, key, allocator uintptr, options uint32) uintptr
	releaseService  func(entry uint32) int32
	batteryTimeLeft func() float64
	newString       func(allocator uintptr, text string, encoding uint32) uintptr
	readNumber      func(number uintptr, kind int64, into *int64) bool
	release         func(object uintptr)
}

var loadIOKit = sync.OnceValues(func() (*ioKit, error) {
	library, err := purego.Dlopen("/System/Library/Frameworks/IOKit.framework/IOKit", purego.RTLD_LAZY)
	if err != nil {
		return nil, err
	}
	k := &ioKit{}
	for name, call := range map[string]any{
		"IOServiceMatching": &k.serviceMatching, "IOServiceGetMatchingService": &k.matchingService,
		"IORegistryEntryCreateCFProperty": &k.copyProperty, "IOObjectRelease": &k.releaseService,
		"IOPSGetTimeRemainingEstimate": &k.batteryTimeLeft,
		"CFStringCreateWithCString":    &k.newString, "CFNumberGetValue": &k.readNumber, "CFRelease": &k.release,
	} {
		address, err := purego.Dlsym(library, name)
		if err != nil {
			return nil, err
		}
		purego.RegisterFunc(call, address)
	}
	return k, nil
})

// idle is the time since the last input, whoever is logged in.
func (k *ioKit) idle() (idle time.Duration, known bool) {
	const utf8, int64Kind = 0x08000100, 4
	service := k.matchingService(0, k.serviceMatching("IOHIDSystem"))
	if service == 0 {
		return 0, false
	}
	defer k.releaseService(service)
	key := k.newString(0, "HIDIdleTime", utf8)
	defer k.release(key)
	number := k.copyProperty(service, key, 0, 0)
	if number == 0 {
		return 0, false
	}
	defer k.release(number)
	var nanoseconds int64
	known = k.readNumber(number, int64Kind, &nanoseconds)
	return time.Duration(nanoseconds), known
}

// desktop asks for input at every call, and now and then whether the screen is kept awake.
type desktop struct {
	inhibited bool
	slowAt    time.Time
}

const screenKeptAwake expression.Regex = `(?m)^\s*PreventUserIdleDisplaySleep\s+[1-9]`

func (d *desktop) read(ctx context.Context) presence {
	kit, err := loadIOKit()
	if err != nil {
		return presence{unknown: true}
	}
	if time.Since(d.slowAt) >= slowInterval {
		assertions, _ := exec.CommandContext(ctx, "/usr/bin/pmset", "-g", "assertions").Output() // No answer holds none.
		d.inhibited, d.slowAt = screenKeptAwake.Compiled().Match(assertions), time.Now()
	}
	idle, known := kit.idle()
	return presence{idle: idle, unknown: !known, inhibited: d.inhibited, display: "macOS"}
}

func (*desktop) close() {}

func onBattery() bool {
	const unlimited = -2
	kit, err := loadIOKit()
	return err == nil && kit.batteryTimeLeft() != unlimited
}

// holdOffSleep takes an assertion against idle sleep, which also ends if the agent is killed.
func holdOffSleep(context.Context) (release func()) {
	holder := exec.Command("/usr/bin/caffeinate", "-i", "-w", strconv.Itoa(os.Getpid()))
	if holder.Start() != nil {
		return func() {}
	}
	return func() { _, _ = holder.Process.Kill(), holder.Wait() }
}

// notifyDesktop shows a message on the owner's screen. The text is an argument, and no part of the script.
func notifyDesktop(ctx context.Context, text string) error {
	const script = "on run argv\ndisplay notification (item 1 of argv) with title \"Zing\"\nend run"
	return exec.CommandContext(ctx, "/usr/bin/osascript", "-e", script, text).Run()
}
