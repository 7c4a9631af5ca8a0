package ffmpeg

import (
	"fmt"
	"io"
	"strings"
	"time"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
)

// progress reports on the whole job as ffmpeg's print_report does, for the programs that read that.
type progress struct {
	// stats gets the statistics line, and records the lines of -progress. Either may be nil.
	stats, records io.Writer
	// heading is the lines that give the input's duration, until they are printed.
	heading string
	began   time.Time
	frames  int
	seconds float64
	bytes   int64
	// repeated and dropped count the frames that were.
	repeated, dropped int
}

func newProgress(c *command, t tools, log *verboseLog) *progress {
	p, global := &progress{began: time.Now()}, c.global
	level, _ := c.verbosity()
	verbose, asked := level >= logLevels["info"], global.last(named("-stats", "-nostats"))
	if asked == nil && verbose || asked != nil && asked.name == "-stats" {
		p.stats = t.Stderr
	}
	if p.stats != nil && verbose && log.duration != "" {
		p.heading = fmt.Sprintf("Input #0, %s, from '%s':\n%s\n", log.demuxers[0], gridlet.Printable(c.inputs[0].typed), log.duration)
	}
	if to := global.last(keyed(keyProgress)); to != nil {
		if p.records = t.Stdout; to.value == "pipe:2" || to.value == "/dev/stderr" {
			p.records = t.Stderr
		}
	}
	return p
}

// add counts a merged piece, wherever it lies.
func (p *progress) add(piece *encoded, grid *av.Grid) {
	p.frames, p.seconds, p.bytes = p.frames+piece.frames.Len(), p.seconds+secondsOf(grid, piece.frames), p.bytes+piece.size
	p.print("continue", "", "\r")
}

func (p *progress) end(size int64) {
	p.bytes = size
	p.print("end", "L", "\n")
}

// print ignores errors, since a reader that has gone is no reason to lose the job.
func (p *progress) print(state, last, lineEnd string) {
	elapsed, done := time.Since(p.began).Seconds(), p.seconds
	fps, kbits, speed := float64(p.frames)/elapsed, float64(p.bytes)*8/1000/done, done/elapsed
	micros := int64(done * 1e6)
	clock := fmt.Sprintf("%02d:%02d:%02d.%06d", micros/3600e6, micros/60e6%60, micros/1e6%60, micros%1e6)
	if p.stats != nil {
		_, _ = fmt.Fprintf(p.stats, "%sframe=%5d fps=%3.0f q=-1.0 %ssize=%8dkB time=%s bitrate=%6.1fkbits/s speed=%4.3gx    %s",
			p.heading, p.frames, fps, last, p.bytes/1024, clock[:len(clock)-4], kbits, speed, lineEnd)
		p.heading = ""
	}
	if p.records != nil {
		_, _ = io.WriteString(p.records, strings.Join([]string{
			fmt.Sprintf("frame=%d\nfps=%.2f\nstream_0_0_q=-1.0\nbitrate=%6.1fkbits/s\ntotal_size=%d", p.frames, fps, kbits, p.bytes),
			fmt.Sprintf("out_time_us=%d\nout_time_ms=%[1]d\nout_time=%s", micros, clock),
			fmt.Sprintf("dup_frames=%d\ndrop_frames=%d\nspeed=%4.3gx\nprogress=%s\n", p.repeated, p.dropped, speed, state),
		}, "\n"))
	}
}
