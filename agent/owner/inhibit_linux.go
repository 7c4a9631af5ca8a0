package owner

import (
	"context"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/godbus/dbus/v5"
)

const (
	gnomeSession, gnomeSessionPath = "org.gnome.SessionManager", "/org/gnome/SessionManager"
	// These are gnome-session's flags for Inhibit.
	gnomeSuspend, gnomeIdle = uint32(4), uint32(8)

	// KDE and Xfce both have this service.
	power, powerPath = "org.freedesktop.PowerManagement", "/org/freedesktop/PowerManagement/Inhibit"

	powerDevil, policyAgentPath = "org.kde.Solid.PowerManagement", "/org/kde/Solid/PowerManagement/PolicyAgent"
	// changeScreenSettings is the policy of PowerDevil's PolicyAgent that a film inhibits.
	changeScreenSettings = uint32(4)
)

// logindLock is an entry of logind's ListInhibitors.
type logindLock struct {
	What, Who, Why, Mode string
	UID, PID             uint32
}

// inhibited reports whether a program keeps the screen awake. One that only holds off sleep, as a download
// or Zing itself does, doesn't count. A service that isn't there holds no inhibitor.
func (b *buses) inhibited(ctx context.Context) bool {
	var byGnome, byKDE bool
	var inXfce []string
	var locks []logindLock
	_ = b.onSession(ctx, gnomeSession, gnomeSessionPath, gnomeSession+".IsInhibited", gnomeIdle).Store(&byGnome)
	_ = b.onSession(ctx, powerDevil, policyAgentPath, powerDevil+".PolicyAgent.HasInhibition", changeScreenSettings).Store(&byKDE)
	// Xfce has one kind of inhibitor, and tells only who holds it.
	_ = b.onSession(ctx, power, powerPath, power+".Inhibit.GetInhibitors").Store(&inXfce)
	_ = b.onLogind(ctx, logindPath, logind+".Manager.ListInhibitors").Store(&locks)
	return byGnome || byKDE || slices.ContainsFunc(inXfce, func(who string) bool { return who != holderName }) ||
		slices.ContainsFunc(locks, func(lock logindLock) bool {
			what := strings.Split(lock.What, ":")
			return lock.Mode == "block" && int(lock.PID) != os.Getpid() && slices.Contains(what, "idle") && !slices.Contains(what, "sleep")
		})
}

// holdOffSleep asks the desktop, whose hold ends with the connection, and else logind, whose hold ends with a file.
func holdOffSleep(ctx context.Context) (release func()) {
	ctx, cancel := context.WithTimeout(ctx, desktopTimeout)
	defer cancel()
	b := &buses{}
	if b.onSession(ctx, gnomeSession, gnomeSessionPath, gnomeSession+".Inhibit", holderName, uint32(0), holdReason, gnomeSuspend).Err == nil ||
		b.onSession(ctx, power, powerPath, power+".Inhibit.Inhibit", holderName, holdReason).Err == nil {
		return b.close
	}
	defer b.close()
	// A user with no session at the machine may block only logind's own idle action.
	for _, what := range []string{"sleep", "idle"} {
		var lock dbus.UnixFD
		if b.onLogind(ctx, logindPath, logind+".Manager.Inhibit", what, holderName, holdReason, "block").Store(&lock) == nil {
			return func() { _ = syscall.Close(int(lock)) }
		}
	}
	return func() {}
}
