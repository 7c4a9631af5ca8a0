// Package catalog lists the drivers that this build has.
package catalog

import (
	"fmt"
	"slices"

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

// Parse is cmdline.Parse, with the files spelt as the app's driver has them.
func Parse(app *descriptors.App, words []string, expander cmdline.Expander) cmdline.Line {
	line := cmdline.Parse(&app.CommandLine, words, expander)
	for _, split := range app.Splits {
		if found, ok := drivers[split.Driver]; ok {
			found.Normalize(line)
		}
	}
	return line
}

// ParsePiece is for a command that a donor is asked to run. It marks as unknown what a driver refuses.
func ParsePiece(app *descriptors.App, words []string) cmdline.Line {
	grammar := app.CommandLine
	for _, split := range app.Splits {
		if found, ok := drivers[split.Driver]; ok {
			grammar.Options = slices.Concat(found.PieceOptions(), grammar.Options)
		}
	}
	return vetted(app, cmdline.Parse(&grammar, words, nil))
}

func vetted(app *descriptors.App, line cmdline.Line) cmdline.Line {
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
