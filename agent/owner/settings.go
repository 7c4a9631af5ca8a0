package owner

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Version is the format of the settings file.
const Version = 1

const (
	maxSlots    = 4096
	maxFileSize = 1 << 20
)

// defaults is the first settings file, and the one place that states the default values.
//
//go:embed defaults.yaml
var defaults []byte

// Mode says when the machine works for others.
type Mode string

// The modes.
const (
	Idle   Mode = "idle"
	Always Mode = "always"
	Never  Mode = "never"
)

// UnmarshalText accepts the modes in any letter case.
func (m *Mode) UnmarshalText(text []byte) error { return oneOf(m, text, Idle, Always, Never) }

func oneOf[T ~string](into *T, text []byte, choices ...T) error {
	if *into = T(strings.ToLower(string(text))); !slices.Contains(choices, *into) {
		return fmt.Errorf("%q is not one of %v", text, choices)
	}
	return nil
}

// Hold is the owner's standing request: one of the constants, or a time to pause until.
type Hold string

// The holds that have no end.
const (
	NoHold Hold = "none"
	Pause  Hold = "pause"
	Drain  Hold = "drain"
)

// Snooze is a pause that ends by itself.
func Snooze(until time.Time) Hold { return Hold(until.Format(time.RFC3339)) }

// Holds reports whether h keeps new work away at that time.
func (h Hold) Holds(now time.Time) bool { return h == Pause || h == Drain || now.Before(h.until()) }

// until is the zero time unless h is a snooze.
func (h Hold) until() time.Time {
	until, _ := time.Parse(time.RFC3339, string(h))
	return until
}

// UnmarshalText accepts a constant or a time.
func (h *Hold) UnmarshalText(text []byte) error {
	if *h = Hold(text); !h.until().IsZero() {
		return nil
	}
	return oneOf(h, text, NoHold, Pause, Drain)
}

// Size is a number of bytes, written as "2 GB" or "512 MiB".
type Size int64

// UnmarshalText reads a size with or without a unit.
func (s *Size) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(strings.TrimSuffix(string(text), "/s"))
	// In "1,5 GB" the comma could be a decimal mark or group digits.
	if err != nil || size > math.MaxInt64/2 || bytes.ContainsRune(text, ',') {
		return fmt.Errorf("%q is not a size such as 500 MB or 1.5 GB", text)
	}
	*s = Size(size)
	return nil
}

// Memory is a Size that may also be written as a percentage of the machine's memory.
type Memory Size

// UnmarshalText reads a size or a percentage.
func (m *Memory) UnmarshalText(text []byte) error {
	number, isShare := strings.CutSuffix(string(text), "%")
	if !isShare {
		return (*Size)(m).UnmarshalText(text)
	}
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(percent > 0 && percent <= 100) {
		return fmt.Errorf("%q is not a percentage above 0 and up to 100", text)
	}
	*m = Memory(float64(totalMemory()) * percent / 100)
	return nil
}

// Duration is a time.Duration that must be written with its unit.
type Duration struct{ time.Duration }

// UnmarshalText reads a duration such as "90s" or "1h 30m".
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(text), " ", "")))
	if err != nil || d.Duration < 0 {
		return fmt.Errorf("%q is not a length of time such as 90s, 5m or 2h", text)
	}
	return nil
}

func (d Duration) inWords() string {
	if d.Duration%time.Minute == 0 {
		return english.Plural(int(d.Minutes()), "minute", "")
	}
	return english.Plural(int(d.Seconds()), "second", "")
}

// Settings is the content of the settings file, which explains each field.
type Settings struct {
	Version        int      `yaml:"version"`
	Donate         Mode     `yaml:"donate"`
	Slots          int      `yaml:"slots"`
	IdleAfter      Duration `yaml:"idle_after"`
	MaxLoad        float64  `yaml:"max_load"`
	KeepFrozen     Duration `yaml:"keep_frozen"`
	OnBattery      bool     `yaml:"on_battery"`
	MaxTemperature float64  `yaml:"max_temperature"`
	Hours          Hours    `yaml:"hours"`
	Memory         Memory   `yaml:"memory"`
	Scratch        Size     `yaml:"scratch"`
	Cache          Size     `yaml:"cache"`
	Bandwidth      Size     `yaml:"bandwidth"`
	Processes      int      `yaml:"processes"`
	MaxOutput      Size     `yaml:"max_output"`
	MaxTime        Duration `yaml:"max_time"`
	Tags           []string `yaml:"tags"`
	AlwaysOn       bool     `yaml:"always_on"`
	Allow          []string `yaml:"allow"`
	AllowAny       bool     `yaml:"allow_any"`
	Apps           []string `yaml:"apps"`
	DenyApps       []string `yaml:"deny_apps"`
	Peers          []string `yaml:"peers"`
	DenyPeers      []string `yaml:"deny_peers"`
	Rules          []Rule   `yaml:"rules"`
	Hold           Hold     `yaml:"hold"`
}

// Allowed returns the name or path under which the owner allowed a program to run without a descriptor.
func (s Settings) Allowed(program string) (entry string, allowed bool) {
	for _, entry := range s.Allow {
		if entry == program || filepath.Base(entry) == program {
			return entry, true
		}
	}
	return "", false
}

// parseSettings reads a file's text over the defaults.
func parseSettings(text []byte) (Settings, error) {
	var settings Settings
	entries, err := parseEntries(text)
	if err != nil {
		return settings, err
	}
	for _, entry := range slices.Concat(defaultEntries(), entries) {
		if entryErr := entry.applyTo(&settings); err == nil {
			err = entryErr
		}
	}
	// A newer file's faults are only those of reading it with an older Zing.
	if settings.Version > Version {
		return settings, fmt.Errorf("it has format %d and this Zing reads up to %d; install a newer Zing", settings.Version, Version)
	}
	if err != nil {
		return settings, err
	}
	return settings, settings.validate()
}

func (s Settings) validate() error {
	const leastSpace = 1_000_000
	for _, check := range []struct {
		holds bool
		fault string
	}{
		{s.Slots >= 0 && s.Slots <= maxSlots, fmt.Sprintf("slots must be from 0 to %d", maxSlots)},
		{s.MaxLoad > 0 && s.MaxLoad <= 100, "max_load must be a percentage above 0 and up to 100"},
		{s.MaxTemperature > 0, "max_temperature must be above 0"},
		{s.Memory >= leastSpace && s.Scratch >= leastSpace, "memory and scratch must each be at least 1 MB; give a unit, as in 4 GB"},
		{s.Bandwidth == 0 || s.Bandwidth >= 50_000, "bandwidth must be 0 or at least 50 kB; give a unit, as in 2 MB"},
		{s.Processes > 0 && s.MaxOutput > 0, "processes and max_output must be above 0"},
		{s.IdleAfter.Duration >= time.Second && s.MaxTime.Duration >= time.Second, "idle_after and max_time must each be at least 1s"},
	} {
		if !check.holds {
			return errors.New(check.fault)
		}
	}
	for i, rule := range s.Rules {
		if err := rule.validate(); err != nil {
			return fmt.Errorf("rule %d: %w", i+1, err)
		}
	}
	return nil
}
