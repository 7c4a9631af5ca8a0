package owner

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Week is Hours to the nearest hour, by day from Monday and by hour.
type Week [7][24]bool

// aMonday has no change of the clocks in its week, being in UTC.
func aMonday() time.Time { return time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC) }

// Week marks each hour whose middle is within h.
func (h Hours) Week() (week Week) {
	for day := range week {
		for hour := range week[day] {
			week[day][hour] = h.contain(aMonday().AddDate(0, 0, day).Add(time.Duration(hour)*time.Hour + 30*time.Minute))
		}
	}
	return week
}

// Windows writes w as the hours setting. Days that are alike and adjacent share their windows.
func (w Week) Windows() (windows []string, err error) {
	switch w {
	case Week{}:
		return nil, errors.New("leave at least one hour on, or set donating to never")
	case Hours{}.Week():
		return nil, nil
	}
	name := func(day int) string { return strings.ToLower(aMonday().AddDate(0, 0, day).Format("Mon")) }
	var last int
	for first := 0; first < len(w); first = last + 1 {
		days := name(first)
		for last = first; last+1 < len(w) && w[last+1] == w[first]; last++ {
			days = name(first) + "-" + name(last+1)
		}
		for hour, hours := 0, w[first]; hour < len(hours); hour++ {
			from := hour
			for hour < len(hours) && hours[hour] {
				hour++
			}
			if hour > from {
				windows = append(windows, fmt.Sprintf("%s %02d:00-%02d:00", days, from, hour))
			}
		}
	}
	return windows, nil
}
