package ffmpeg

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"zing/descriptors/expression"
	"zing/gridlet"
)

// maxMessages bounds the different warnings that the user is shown, and maxMessage the length of each.
const (
	maxMessages = 1000
	maxMessage  = 1000
)

// logLevels are those of av_log, most severe first.
var logLevels = map[string]int{"quiet": -8, "panic": 0, "fatal": 8, "error": 16, "warning": 24, "info": 32, "verbose": 40, "debug": 48, "trace": 56}

const (
	// leveled is a warning or worse under -v level: the contexts, the level and the text.
	leveled expression.Regex = `^((?:\[[^\]]+ @ \w+\] )*)\[(panic|fatal|error|warning)\] (.*)`
	// cutContainers are the contexts of a piece's own files. The join reads and writes the real ones.
	cutContainers expression.Regex = `\[(in#|out#|mov,|matroska|mpegts|avi @|NULL @)[^\]]*\] $`
	// missingReferences is what decoders say when they start in an open GOP, until its first frame is out.
	missingReferences expression.Regex = `(?i)missing.*reference|reference picture missing|co located POCs|illegal short term buffer|` +
		`number of reference frames|Could not find ref with POC|Error constructing the frame RPS|first frame is no keyframe|Skipping invalid undecodable NALU`
	// unusedOption is said of the user's command by the trial, and of its own by the join.
	unusedOption expression.Regex = `Multiple -.* options specified|Codec AVOption .* has not been used`
	// joinArtefacts is what the join says only because its video is copied from a pipe.
	joinArtefacts = `\[(null @|out#1/|vost#1:)|Thread message queue blocking|` + unusedOption
	// servedJoinArtefacts is the same for a join that may have several outputs.
	servedJoinArtefacts = `\[(null @|out#\d+/null|vost#[\d:]+/(copy|wrapped_avframe))|Estimating duration|Thread message queue blocking|` + unusedOption
)

// message is a warning or an error of ffmpeg's.
type message struct{ contexts, level, text string }

func parseMessage(line string) (m message, ok bool) {
	match := groups(leveled, line[:min(len(line), maxMessage)])
	if match == nil {
		return m, false
	}
	return message{match[1], match[2], match[3]}, true
}

// ofStream gives a piece's message the number that the video has in the user's file.
func (m message) ofStream(id streamID) message {
	renumber := strings.NewReplacer("vist#0:0", "vist#"+string(id), "stream #0:0", "stream #"+string(id), "in stream 0", "in stream "+string(id[2:]))
	return message{renumber.Replace(m.contexts), m.level, renumber.Replace(m.text)}
}

// messages keeps each different message once, in order.
type messages struct {
	list []message
	seen map[message]bool
}

func (all *messages) add(list ...message) {
	if all.seen == nil {
		all.seen = map[message]bool{}
	}
	for _, m := range list {
		// Each process and thread has its own addresses.
		key := message{expression.Regex(` @ \w+`).Compiled().ReplaceAllString(m.contexts, ""), m.level, m.text}
		// Errors still find room after a flood of warnings.
		if !all.seen[key] && (len(all.list) < maxMessages/2 || m.level != "warning" && len(all.list) < maxMessages) {
			all.seen[key], all.list = true, append(all.list, m)
		}
	}
}

// pieceMessages picks from a piece's log what the plain command would have said too.
type pieceMessages struct {
	messages
	// midStream means that the piece starts after the stream's first packet.
	midStream bool
	// transcoding is set once the input is open, and decoding once a frame is out.
	transcoding, decoding bool
}

func (p *pieceMessages) read(line string) {
	p.transcoding = p.transcoding || strings.HasSuffix(line, "Stream mapping:")
	m, ok := parseMessage(line)
	switch {
	case !ok || matches(cutContainers, m.contexts):
	case !p.transcoding && !strings.Contains(m.contexts, "Parsed_"):
	case p.midStream && (!p.decoding && matches(missingReferences, m.text) || m.text == "mmco: unref short failure"):
	default:
		p.add(m)
	}
}

// verbosity reads -v as opt_loglevel does.
func (c *command) verbosity() (level int, showLevel bool) {
	level = logLevels["info"]
	for _, o := range c.global.only(named("-v", "-loglevel")) {
		for word := range strings.SplitSeq(o.value, "+") {
			if number, err := strconv.Atoi(word); err == nil {
				level = number
			} else if number, ok := logLevels[word]; ok {
				level = number
			}
			showLevel = showLevel || word == "level"
		}
	}
	return level, showLevel
}

// report prints the messages that the user's log level lets through, with the user's own names for files.
func (c *command) report(w io.Writer, list []message, filterNames []string) {
	input := c.inputs[0].typed
	names := []string{cutName, input, "pipe::", input + ":", "fd::", input + ":"}
	for _, file := range slices.Concat(c.outputs, c.inputs) {
		names = append(names, file.Name, file.typed)
	}
	rename := strings.NewReplacer(append(names, filterNames...)...)
	level, showLevel := c.verbosity()
	for _, m := range slices.DeleteFunc(list, func(m message) bool { return logLevels[m.level] > level }) {
		if showLevel {
			m.contexts += "[" + m.level + "] "
		}
		// A closed standard error is no reason to lose the job.
		_, _ = fmt.Fprintln(w, gridlet.Printable(rename.Replace(m.contexts+m.text)))
	}
}
