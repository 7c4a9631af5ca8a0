package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"zing/descriptors/expression"
	"zing/gridlet"
	"zing/gridlet/driver"
)

// The groups of options that the driver treats in their own way, by their keys in the descriptor.
// An option of any other group goes to the join alone.
const (
	keyInput          = "input"
	keyTarget         = "target"
	keyExcerpt        = "excerpt"
	keyMapping        = "mapping"
	keyCodec          = "codec"
	keyFilters        = "filters"
	keyFrameRate      = "frameRate"
	keySync           = "pacing"
	keyPicture        = "picture"
	keyTuning         = "tuning"
	keyQuality        = "quality"
	keyBitrate        = "bitrate"
	keyThreads        = "threading"
	keyLabels         = "labels"
	keyMuxFlags       = "muxFlags"
	keyPasses         = "passes"
	keyProgress       = "progressTo"
	keyKeyframes      = "keyframes"
	keyFrames         = "frameCount"
	keyPassLog        = "passLog"
	keyBitstream      = "soundFilters"
	keyShortest       = "shortest"
	keyEarlierTargets = "earlierTargets"
)

// command is a command line, sorted by the file that each option belongs to.
type command struct {
	inputs, outputs []file
	// output is the first of those. Its options begin with the complex graphs.
	output *file
	// global has the options that only the user's own run needs.
	global options
	// passLog is the log of a first pass, as typed.
	passLog string
}

// file is an input or an output. Its Name is the neutral one.
type file struct {
	gridlet.Shared
	typed string
	// options end with -i for an input, and leave out the name of an output.
	options       options
	start, length optionalTime
	// images are the paths of an input that is a sequence of them.
	images []string
	// parts are the files that an input reads. Among them may be list, a copy of the user's with neutral names.
	parts []gridlet.Shared
	list  string
	// written is what an output writes.
	written fileSet
}

// end is the seconds of its input at which an output ends, or 0 if it has no length.
func (f *file) end() float64 {
	if f.length == nil {
		return 0
	}
	return (orZero(f.start) + *f.length).Seconds()
}

// optionalTime is nil where the command sets no limit.
type optionalTime = *time.Duration

func orZero(t optionalTime) time.Duration {
	if t == nil {
		return 0
	}
	return *t
}

func readCommand(request driver.Request) (*command, error) {
	c, next := &command{}, file{}
	var graphs options
	for _, arg := range request.Line.Args {
		o := option{key: arg.Key, name: arg.Name, specifier: strings.TrimSuffix(arg.Suffix, ":"), value: arg.Value(), words: arg.Words(request.Rename)}
		switch {
		case keyed("replace", "keep", "quiet", "logLevel", "hardware", keyProgress, keyPassLog)(o):
			c.global = append(c.global, o)
		case o.key == keyThreads && strings.HasPrefix(o.name, "-filter"):
			c.global = append(c.global, o)
		case o.isComplexGraph():
			graphs = append(graphs, o)
		case o.key == keyInput && c.outputs != nil:
			return nil, errors.New("an input follows an output")
		case o.key == keyInput:
			if !matches(driver.StdinName, o.value) {
				next.Shared = gridlet.Shared{Name: request.Rename(arg), Path: tools{request.Site}.absolute(o.value)}
			}
			next.typed, next.options = o.value, append(next.options.without(keyed(keyFilters, keyThreads)), o)
			c.inputs, next = append(c.inputs, next), file{}
		case keyed(keyTarget, keyEarlierTargets)(o):
			next.Name, next.typed, next.options = request.Rename(arg), o.value, liftBuffer(next.options)
			c.outputs, next = append(c.outputs, next), file{}
		default:
			next.options = append(next.options, o)
		}
	}
	if len(c.inputs) == 0 || len(c.outputs) == 0 || len(next.options) > 0 {
		return nil, errors.New("the output is not the last argument")
	}
	c.output = &c.outputs[0]
	c.output.options = append(graphs, c.output.options...)
	c.passLog = c.findPassLog()
	var err error
	for _, files := range [][]file{c.inputs, c.outputs} {
		for i := range files {
			err = errors.Join(err, files[i].readExcerpt())
		}
	}
	return c, err
}

// findFiles resolves the names that stand for several files.
func (c *command) findFiles(t tools) error {
	for n := range c.outputs {
		if err := c.outputs[n].nameOutput(n); err != nil {
			return err
		}
	}
	for n := range c.inputs {
		if err := c.inputs[n].findFiles(n, t); err != nil {
			return err
		}
	}
	return nil
}

// options are those of all its files.
func (c *command) options() (all options) {
	for _, f := range slices.Concat(c.inputs, c.outputs) {
		all = append(all, f.options...)
	}
	return all
}

func (f *file) readExcerpt() (err error) {
	times := map[string]optionalTime{}
	for _, o := range f.options.only(keyed(keyExcerpt)) {
		if times[o.name], err = parseTime(o.value); err != nil {
			return fmt.Errorf("%s %.40q is not a time", o.name, o.value)
		}
	}
	if f.start, f.length = times["-ss"], times["-t"]; f.length == nil && times["-to"] != nil {
		f.length = new(*times["-to"] - orZero(f.start))
	}
	return nil
}

// parseTime is av_parse_time for a duration: [[HH:]MM:]SS[.m], or a number of s, ms or us.
func parseTime(text string) (optionalTime, error) {
	parts := strings.Split(text, ":")
	spelt := parts[len(parts)-1]
	if !strings.HasSuffix(spelt, "s") {
		spelt += "s"
	}
	for i, unit := range []string{"m", "h"} {
		if at := len(parts) - 2 - i; at >= 0 {
			spelt = parts[at] + unit + spelt
		}
	}
	length, err := time.ParseDuration(spelt)
	return new(length.Truncate(time.Microsecond)), err
}

func (c *command) inputWords() (words []string) {
	for _, input := range c.inputs {
		words = append(words, input.options.words()...)
	}
	return words
}

func (c *command) seeks() bool { return c.inputs[0].start != nil }

// video is the options that the output's first video stream gets.
func (c *command) video() options {
	return c.output.options.only(func(o option) bool { return o.isVideoOnly() || o.specifier == "" && o.isForAnyEncoder() })
}

// graph is the option that gives the video's filters, or nil.
func (c *command) graph() *option { return c.video().last(keyed(keyFilters)) }

func (c *command) isComplex() bool { return c.graph() != nil && c.graph().isComplexGraph() }

// option is one option, with its value.
type option struct {
	key, name string
	// specifier is the stream specifier, with its colon.
	specifier string
	value     string
	words     []string
}

// newOption is one that the user didn't type.
func newOption(key, name, specifier, value string) option {
	return option{key, name, specifier, value, []string{name + specifier, value}}
}

func (o option) isComplexGraph() bool { return o.name == "-filter_complex" || o.name == "-lavfi" }

// isVideoOnly tells an option of the first video stream that no other kind of stream needs.
func (o option) isVideoOnly() bool {
	switch o.specifier {
	case ":v", ":V", ":v:0", ":V:0":
		return !keyed(keyCodec, keyLabels)(o)
	case "":
		return keyed(keyPicture, keyTuning, keyFrameRate, keySync, keyBitrate, keyPasses, keyKeyframes, keyFrames)(o) || named("-vf", "-filter", "-profile")(o) || o.isComplexGraph()
	}
	return false
}

// isUnmodelled tells an option whose effect on frames and times only ffmpeg itself can tell.
func (o option) isUnmodelled() bool {
	return keyed("unmodelled", "unmodelledFlag", "unmodelledSwitch", "readingFlags")(o)
}

func (o option) isForAnyEncoder() bool { return keyed(keyQuality, "coding", "flags")(o) }

// selects reports whether its specifier picks a stream that is at this place in its output, and the nth of its kind.
func (o option) selects(kind string, place, nth int) bool {
	letter := ":" + strings.ToLower(kind[:1])
	return slices.Contains([]string{letter, fmt.Sprint(":", place), fmt.Sprint(letter, ":", nth)}, strings.ToLower(o.specifier))
}

// forPiece spells it for an output that has only the video.
func (o option) forPiece() []string {
	if o.specifier == "" {
		return o.words
	}
	return append([]string{o.name + ":v"}, o.words[1:]...)
}

func (o option) withValue(value string) option {
	o.value, o.words = value, []string{o.words[0], value}
	return o
}

// withoutParams takes some out of a list for x264 or x265. That may not be empty, so it keeps one that every piece gets.
func (o option) withoutParams(pattern expression.Regex) option {
	rest := strings.Trim(pattern.Compiled().ReplaceAllString(o.value, ""), ":")
	if o.name == "-x265-params" {
		return o.withValue(cmp.Or(rest, "info=0"))
	}
	return o.withValue(cmp.Or(rest, "stitchable=1"))
}

// text is the value, or empty for an option that wasn't given.
func (o *option) text() string {
	if o == nil {
		return ""
	}
	return o.value
}

func (o *option) integer() (int, bool) {
	number, err := strconv.Atoi(o.text())
	return number, err == nil
}

type options []option

func keyed(keys ...string) func(option) bool {
	return func(o option) bool { return slices.Contains(keys, o.key) }
}

func named(names ...string) func(option) bool {
	return func(o option) bool { return slices.Contains(names, o.name) }
}

func (all options) without(matches func(option) bool) options {
	return slices.DeleteFunc(slices.Clone(all), matches)
}

func (all options) only(matches func(option) bool) options {
	return all.without(func(o option) bool { return !matches(o) })
}

// last is the match that ffmpeg goes by, or nil.
func (all options) last(matches func(option) bool) *option {
	for i, o := range slices.Backward(all) {
		if matches(o) {
			return &all[i]
		}
	}
	return nil
}

func (all options) words() (words []string) {
	for _, o := range all {
		words = append(words, o.words...)
	}
	return words
}
