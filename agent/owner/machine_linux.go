package owner

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ticksPerSecond is the unit of /proc/stat on every Linux.
const ticksPerSecond = 100

// sensors read the machine from /proc and /sys under root.
type sensors struct {
	root fs.FS
	disk string

	thermometers []string
	meter        loadMeter
}

func systemSensors(disk string) *sensors { return newSensors(os.DirFS("/"), disk) }

func newSensors(root fs.FS, disk string) *sensors {
	g := &sensors{root: root, disk: disk}
	// Only the processor's sensors: asking a disk for its temperature can keep it spinning.
	for _, sensor := range []struct{ names, reading string }{
		{"sys/class/hwmon/*/name", "temp1_input"}, {"sys/class/thermal/*/type", "temp"},
	} {
		names, _ := fs.Glob(root, sensor.names) // The pattern is valid.
		for _, name := range names {
			kind := g.text(name)
			if strings.Contains(kind, "cpu") || slices.Contains([]string{"coretemp", "k10temp", "zenpower", "x86_pkg_temp"}, kind) {
				g.thermometers = append(g.thermometers, path.Join(path.Dir(name), sensor.reading))
			}
		}
	}
	return g
}

// text is empty for a file that can't be read.
func (g *sensors) text(name string) string {
	text, _ := fs.ReadFile(g.root, name)
	return strings.TrimSpace(string(text))
}

// numberAfter returns the nth number after a label.
func numberAfter(text, label string, n int) (float64, bool) {
	_, rest, found := strings.Cut(text, label)
	line, _, _ := strings.Cut(rest, "\n")
	if words := strings.Fields(line); found && n < len(words) {
		value, err := strconv.ParseFloat(words[n], 64)
		return value, err == nil
	}
	return 0, false
}

func (g *sensors) memory(label string) int64 {
	kilobytes, _ := numberAfter(g.text("proc/meminfo"), label, 0)
	return int64(kilobytes) << 10
}

func totalMemory() int64 {
	if total := (&sensors{root: os.DirFS("/")}).memory("MemTotal:"); total > 0 {
		return total
	}
	return assumedMemory
}

func (g *sensors) read(now time.Time) machine {
	m := machine{onBattery: g.onBattery(), freeMemory: g.memory("MemAvailable:")}
	m.load, m.loadKnown = g.load(now)
	for _, thermometer := range g.thermometers {
		thousandths, _ := numberAfter(g.text(thermometer), "", 0)
		m.temperature = max(m.temperature, thousandths/1000)
	}
	m.freeDisk = FreeSpace(g.disk)
	return m
}

// load counts user time at normal priority since the last call. Guests are at the lowest,
// which the kernel counts apart; time in the kernel is not split so, and is left out.
func (g *sensors) load(now time.Time) (cores float64, known bool) {
	const userTimeField = 11 // After the process's name.
	all, allKnown := numberAfter(g.text("proc/stat"), "cpu ", 0)
	self := g.text("proc/self/stat")
	own, _ := numberAfter(self[strings.LastIndexByte(self, ')')+1:], "", userTimeField)
	cores, known = g.meter.advance((all-own)/ticksPerSecond, now)
	return cores, known && allKnown
}

func (g *sensors) onBattery() bool {
	const folder = "sys/class/power_supply"
	supplies, _ := fs.ReadDir(g.root, folder) // A desktop may have none.
	discharging := false
	for _, supply := range supplies {
		value := func(name string) string { return g.text(path.Join(folder, supply.Name(), name)) }
		switch kind := value("type"); {
		case value("scope") == "Device": // A mouse or a headset.
		case kind == "Battery" || kind == "UPS":
			discharging = discharging || value("status") == "Discharging"
		case value("online") == "1":
			return false
		}
	}
	return discharging
}
