package ffmpeg

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
)

// The files that a piece reads and writes.
const (
	cutName     = "zing-cut"
	segmentName = "piece.mkv"
)

// PieceOptions implements driver.Driver.
func (Driver) PieceOptions() descriptors.Named[descriptors.Option] {
	return descriptors.Named[descriptors.Option]{
		{Name: "sourceTimes", Value: descriptors.Option{Names: []string{"-copyts"}}},
		{Name: "report", Value: descriptors.Option{Names: []string{"-progress"}, Values: []descriptors.Regex{"pipe:2"}}},
		{Name: "number", Value: descriptors.Option{Names: []string{"-cluster_size_limit", "-flush_packets", "-live", "-rc_init_occupancy"}, Values: []descriptors.Regex{`\d+`}}},
		{Name: "frames", Value: descriptors.Option{Names: []string{"-pixel_format", "-video_size", "-enc_time_base"}, Values: []descriptors.Regex{`[\w/]+`}}},
		{Name: "pieceFormat", Value: descriptors.Option{Names: []string{"-f"}, Values: []descriptors.Regex{"rawvideo|null"}}},
		{Name: "times", Value: descriptors.Option{Names: []string{"-force_key_frames"}, Values: []descriptors.Regex{`[^/]*`}}},
	}
}

// pieceArgs is the command that encodes some frames of the output.
func (t *transcode) pieceArgs(frames gridlet.Span, piece av.Piece, threads int) []string {
	count, c := strconv.Itoa(threads), t.command
	argv := slices.Concat(
		pieceStart(),
		// An excerpt adds a trim filter, which moves the place where pixel formats are converted. So does one that never ends.
		when(c.seeks() || c.inputs[0].length != nil, "-t", "9999999"),
		[]string{"-filter_threads", t.filterThreads(count), "-filter_complex_threads", t.filterThreads(count), "-threads", count},
		t.source.cutter.args(),
	)
	// Inputs keep their numbers. A still picture stands in for any that the filters don't read.
	for n, stills := 1, t.trial.stills; len(stills) > 0 && n <= slices.Max(stills); n++ {
		argv = append(argv, "-i", c.inputs[stills[max(slices.Index(stills, n), 0)]].Name)
	}
	if c.isComplex() {
		argv = append(argv, "-filter_complex", "[0:v:0]"+t.pieceGraph(frames, piece))
	} else {
		argv = append(argv, "-vf", t.pieceGraph(frames, piece))
	}
	return append(argv, t.outputArgs(t.grid, frames, threads)...)
}

// pieceGraph gives the user's filters the frames and times that they get in the plain command, and then syncs theirs by table.
func (t *transcode) pieceGraph(frames gridlet.Span, piece av.Piece) string {
	stream, rate := t.source.stream, t.grid.TimeBase.Inverse()
	var graph strings.Builder
	fmt.Fprintf(&graph, "settb=%s,setpts=PTS+(%d),", stream.TimeBase, t.source.cutter.origin(piece.Cut)+stream.Offset)
	// The first frame is shown too, since what the decoder says before it is of no account.
	shown := fmt.Sprintf("eq(pts,%d)+gt(floor(pts/%d),floor(prev_pts/%[2]d))", piece.Start, t.grid.SampleInterval())
	for _, pts := range slices.Concat(piece.Head.Planned, piece.Head.Sample, piece.Tail.Planned) {
		shown += fmt.Sprintf("+eq(pts,%d)", pts)
	}
	// Where a container has no PTS, a frame that is flushed after the last needed one takes another's time.
	fmt.Fprintf(&graph, "split[zing_all][zing_seam];[zing_seam]select='lt(pts,%d)*(%s)',showinfo,nullsink;", piece.End, shown)
	fmt.Fprintf(&graph, "[zing_all]trim=start_pts=%d:end_pts=%d,split=%d", piece.Start, piece.End, t.trial.uses)
	for n := range t.trial.uses {
		fmt.Fprintf(&graph, "[%s%d]", inputLabel, n)
	}
	// A trim at the end would stop ffmpeg before it has decoded all the shared frames.
	fmt.Fprintf(&graph, ";%s;[%s]trim=start=%f,select='lt(t,%f)',", t.userGraph, outputLabel, piece.KeepFrom, piece.KeepUntil)
	fmt.Fprintf(&graph, "settb=%s,setpts=N,fps=%s,setpts='%s',select='gte(pts,0)'", t.grid.TimeBase, rate, av.Expression(piece.Table))
	if first := t.firstPTS(t.grid, frames); first != 0 {
		fmt.Fprintf(&graph, ",setpts=PTS+%d", first)
	}
	if t.sync.Mode.Fills() {
		fmt.Fprintf(&graph, ",fps=%s", rate)
	}
	return graph.String()
}

// filterThreads is the plain command's number, and not the piece's, where each slice of a picture is
// rounded in its own way: by swscale's rgb24toyv12, and by zscale's dither.
func (t *transcode) filterThreads(own string) string {
	if t.trial.picture.pixelFormat != "bgr24" && !strings.Contains(t.userGraph, "bgr24") && !matches(`zscale=.*\bd(ither)?=`, t.userGraph) {
		return own
	}
	option := "-filter_threads"
	if t.command.isComplex() {
		option = "-filter_complex_threads"
	}
	if given, _ := t.command.global.last(named(option)).integer(); given > 0 {
		return strconv.Itoa(given)
	}
	// This is avpriv_slicethread_create's choice.
	if cores := runtime.NumCPU(); cores > 1 {
		return strconv.Itoa(min(cores+1, 16))
	}
	return "1"
}

// sourceDisposition is what the output inherits. A complex graph doesn't pass it on.
func (t *transcode) sourceDisposition() string {
	flags := t.source.video.Disposition
	set := slices.DeleteFunc(slices.Sorted(maps.Keys(flags)), func(flag string) bool { return flags[flag] != 1 })
	if len(set) == 0 || t.command.isComplex() {
		return "0"
	}
	return strings.Join(set, "+")
}
