// Package catalog lists the drivers that this build has.
package catalog

import (
	"fmt"

	"zing/descriptors"
	"zing/gridlet/driver"
	"zing/gridlet/ffmpeg"
	"zing/gridlet/plan/cmdline"
)

var drivers = map[string]driver.Driver{ffmpeg.Name: ffmpeg.Driver{}}

// Find returns the driver that a descriptor names.
func Find(name string) (driver.Driver, error) {
	if found, ok := drivers[name]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("this Zing has no driver %.80q; correct the descriptor or update Zing", name)
}

// Parse is cmdline.Parse, and also marks as unknown what a driver of the app refuses.
func Parse(app *descriptors.App, words []string, expander cmdline.Expander) cmdline.Line {
	line := cmdline.Parse(&app.CommandLine, words, expander)
	for i := range app.Splits {
		if split := &app.Splits[i]; split.Driver != "" && line.Unknown == "" {
			found, err := Find(split.Driver)
			if err == nil {
				err = found.Vet(split, line)
			}
			if err != nil {
				line.Unknown = err.Error()
			}
		}
	}
	return line
}
