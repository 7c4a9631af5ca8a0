package av

import (
	"fmt"
	"math"
	"slices"
	"sort"
)

// maxRuns keeps a piece's table well within the length of one argument of a command.
const maxRuns = 2000

// Piece is all that is needed to make some frames of a Grid, and nothing else.
type Piece struct {
	Cut Cut
	// Start and End bound the decoded frames that go into the filters, in the stream's shifted ticks.
	Start, End int64
	// Head and Tail are its seams with the piece before and the piece after.
	Head, Tail Seam
	// KeepFrom and KeepUntil bound the frames that are kept after the filters, in seconds.
	KeepFrom, KeepUntil float64
	// Table gives each kept frame its tick, counted from the piece's first, or Dropped.
	// Its last entry, for the frame after those, is the tick at which the piece ends.
	Table []Run
}

// Seam is the times of source frames that the pieces on both sides of a cut decode. If all neighbours
// agree on them, no decoder lacks what earlier packets told the first piece's. The ends of a Grid have none.
type Seam struct {
	// Planned are the first frame that the later piece filters, and one that isn't flat, since
	// a flat frame comes out right even from a decoder that is set up wrongly.
	Planned []int64
	// Sample is the next frame that starts a SampleInterval, if there is one. It serves a cut that wasn't planned.
	Sample []int64
}

// Dropped is the tick of a frame that is not shown.
const Dropped = -1

// Run says that from frame First on, frame n has the tick Base + Step*n.
type Run struct {
	First      int
	Base, Step int64
}

// Len is the number of frames.
func (g *Grid) Len() int { return len(g.PTS) }

// Piece describes the frames from up to to.
func (g *Grid) Piece(from, to int) Piece {
	first, end := g.kept(from, to)
	start, _ := g.sources(from, to)
	earliest, stop := g.decoded(from, to)
	frames := g.stream.Frames
	return Piece{
		Cut:   g.stream.Cut(earliest, stop),
		Start: frames.At(start), End: frames.At(stop), Head: g.Seam(from), Tail: g.Seam(to),
		KeepFrom: g.clip.justBefore(first), KeepUntil: g.clip.justBefore(end),
		Table: g.table(from, to),
	}
}

// Weigh counts the packets of a piece, and their bytes.
func (g *Grid) Weigh(from, to int) (packets int, bytes int64) {
	return g.stream.Weigh(g.decoded(from, to))
}

// Skipped counts the frames that are decoded before the first that the filters get.
func (g *Grid) Skipped() int { return g.firstSource(0) }

// decoded is the source frames that a piece must decode. The first starts where the plain command does.
func (g *Grid) decoded(from, to int) (start, stop int) {
	if start, stop = g.sources(from, to); from == 0 {
		start = 0
	}
	head := g.Seam(from)
	for _, at := range slices.Concat(head.Planned, head.Sample, g.Seam(to).Planned) {
		frame, _ := slices.BinarySearch(g.stream.Frames.Times, at)
		stop = max(stop, frame+1)
	}
	return start, stop
}

// SampleInterval is the source's ticks between the frames whose checksums every piece gives, in case it is stopped.
func (g *Grid) SampleInterval() int64 {
	const frames = 16
	return max(1, Rescale(frames, g.stream.Rate.Inverse(), g.stream.TimeBase))
}

// Seam is that of a cut before a frame.
func (g *Grid) Seam(cut int) (seam Seam) {
	if cut == 0 || cut == g.Len() {
		return seam
	}
	_, end := g.sources(g.Len()-1, g.Len())
	times, first := g.stream.Frames.Times[:end], g.firstSource(cut)
	seam.Planned = []int64{times[first]}
	if witness := g.stream.keyBefore(first).witness; witness != first && witness < end {
		seam.Planned = append(seam.Planned, times[witness])
	}
	if first > 0 {
		interval := g.SampleInterval()
		next := (int64(math.Floor(float64(times[first-1])/float64(interval))) + 1) * interval
		sample, _ := slices.BinarySearch(times, next)
		seam.Sample = times[sample:min(sample+1, end)]
	}
	return seam
}

// kept is the clip's frames that a piece shows, and those that it drops before the next piece's first.
func (g *Grid) kept(from, to int) (first, end int) {
	end = int(g.picks[to-1]) + 1
	if to < g.Len() {
		end = max(end, int(g.picks[to]))
	}
	return int(g.picks[from]), end
}

func (g *Grid) sources(from, to int) (int, int) {
	return g.clip.sources(int(g.picks[from]), int(g.picks[min(to, g.Len()-1)])+1)
}

// firstSource is the first source frame of a piece that starts at the given frame.
func (g *Grid) firstSource(frame int) int {
	start, _ := g.sources(frame, frame)
	return start
}

func (g *Grid) table(from, to int) []Run {
	first, end := g.kept(from, to)
	var runs []Run
	add := func(n int, tick int64) { runs = addTick(runs, n, tick) }
	next := from
	for frame := first; frame < end; frame++ {
		tick := int64(Dropped)
		if next < to && int(g.picks[next]) == frame {
			tick = g.PTS[next] - g.PTS[from]
		}
		add(frame-first, tick)
		for next < to && int(g.picks[next]) == frame {
			next++
		}
	}
	// A frame too many must make the piece too long, so that a check sees it.
	over := g.PTS[to-1] - g.PTS[from] + 1
	add(end-first, over)
	add(end-first+1, over+1)
	return runs
}

// addTick extends a table by the next frame.
func addTick(runs []Run, n int, tick int64) []Run {
	if len(runs) > 0 {
		last := &runs[len(runs)-1]
		if last.First == n-1 {
			last.Step = tick - last.Base
			last.Base = tick - last.Step*int64(n)
		}
		if last.Base+last.Step*int64(n) == tick {
			return runs
		}
	}
	return append(runs, Run{First: n, Base: tick})
}

// Runs is the table of frames at these times, counted from the first. Their end comes a tick after the last.
func Runs(pts []int64) (runs []Run) {
	for n, at := range pts {
		runs = addTick(runs, n, at-pts[0])
	}
	return addTick(runs, len(pts), pts[len(pts)-1]-pts[0]+1)
}

// MaxPiece is the most frames that any piece may have for its table to stay short, or 0 for any.
func (g *Grid) MaxPiece() int {
	runs, most := g.table(0, g.Len()), 0
	frameOf := func(r Run) int {
		frame, _ := slices.BinarySearch(g.picks, g.picks[0]+int32(r.First))
		return frame
	}
	for i := maxRuns; i < len(runs); i++ {
		if frames := max(1, frameOf(runs[i])-frameOf(runs[i-maxRuns])); most == 0 || frames < most {
			most = frames
		}
	}
	return most
}

// Expression writes a table for setpts, as a balanced tree so that looking a frame up stays quick.
func Expression(table []Run) string {
	if len(table) == 1 {
		return fmt.Sprintf("%d+(%d)*N", table[0].Base, table[0].Step)
	}
	middle := len(table) / 2
	return fmt.Sprintf("if(lt(N,%d),%s,%s)", table[middle].First, Expression(table[:middle]), Expression(table[middle:]))
}

// Snapper returns a function that finds the best frame to cut at, within slack of at:
// a change of scene, where a cut costs no quality, or else a keyframe, where it costs no lead-in.
func (g *Grid) Snapper() func(at, slack int) int {
	keys, scenes := g.stream.entries()
	return func(at, slack int) int {
		if at <= 0 || at >= g.Len() {
			return at
		}
		for _, entries := range [][]int{scenes, keys} {
			best, distance := at, slack+1
			after, _ := slices.BinarySearch(entries, g.firstSource(at))
			for _, entry := range entries[max(after-1, 0):min(after+1, len(entries))] {
				frame := sort.Search(g.Len(), func(i int) bool { return g.firstSource(i) >= entry })
				if away := max(frame-at, at-frame); away < distance && frame > 0 && frame < g.Len() {
					best, distance = frame, away
				}
			}
			if distance <= slack {
				return best
			}
		}
		return at
	}
}

// Bytes is the size of the source's packets that some frames are made from, with no lead-in.
func (g *Grid) Bytes(from, to int) int64 {
	start, stop := g.sources(from, to)
	last := len(g.stream.packetOf) - 1
	return max(0, g.stream.bytes[g.stream.packetOf[min(stop, last)]]-g.stream.bytes[g.stream.packetOf[min(start, last)]])
}
