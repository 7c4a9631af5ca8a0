package difftest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"zing/descriptors"
	"zing/formats/raster"
)

const (
	// volatile matches what differs between two plain runs: dates, times, durations, addresses, PNG's time chunk and a line that gives a speed.
	volatile descriptors.Regex = `(?s)^tIME: .*|^.* fps=.*|\d{4}[-/:]\d\d[-/:]\d\d|\d\d(:\d\d)+(\.\d+)?|0x[0-9a-f]{6,}`
	// complaint matches a line that the user must see, whatever the descriptor hides.
	complaint descriptors.Regex = `(?i)\b(warning|error)( \(\d+\))? ?:`
)

// compareMetadata compares what two images hold besides their pixels. Other files pass.
func compareMetadata(plain, ours string) error {
	want, err := raster.Open(plain)
	if err != nil {
		return nil //nolint:nilerr // It is no image.
	}
	got, err := raster.Open(ours)
	if err != nil {
		return err
	}
	wantItems, err := want.Metadata()
	if err != nil {
		return err
	}
	gotItems, err := got.Metadata()
	if err != nil {
		return err
	}
	return compareSets(wantItems, gotItems, wantItems)
}

// compareStderr checks that Zing shows every message of the plain command, and none of its own making.
// What the descriptor hides may be left out, unless it is a complaint.
func compareStderr(plain, ours string, app *descriptors.App) error {
	split := regexp.MustCompile(`[^\r\n]+`)
	// A driver decides by its own code what to show.
	driven := slices.ContainsFunc(app.Splits, func(s descriptors.Split) bool { return s.Driver != "" })
	printed := split.FindAllString(plain, -1)
	messages := slices.DeleteFunc(slices.Clone(printed), func(line string) bool {
		matches := func(pattern descriptors.Regex) bool { return pattern != "" && pattern.Compiled().MatchString(line) }
		return !matches(complaint) && (driven || matches(app.Progress) || matches(app.Ignore) || app.Relay != "" && !matches(app.Relay))
	})
	return compareSets(messages, split.FindAllString(ours, -1), printed)
}

// compareSets names the first item that got lacks of required, or has beyond allowed.
func compareSets(required, got, allowed []string) error {
	if item, found := firstMissing(required, got); found {
		return fmt.Errorf("it lacks %.200q", item)
	}
	if item, found := firstMissing(got, allowed); found {
		return fmt.Errorf("it adds %.200q", item)
	}
	return nil
}

func firstMissing(items, from []string) (string, bool) {
	key := func(item string) string { return strings.TrimSpace(volatile.Compiled().ReplaceAllString(item, "#")) }
	present := map[string]bool{"": true}
	for _, item := range from {
		present[key(item)] = true
	}
	for _, item := range items {
		if !present[key(item)] {
			return item, true
		}
	}
	return "", false
}
