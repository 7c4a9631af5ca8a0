package formats_test

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"zing/formats"
)

var megabytes = flag.Int("megabytes", 200, "size of the files that the benchmarks cut and merge")

// BenchmarkAVI uses an OpenDML file of ffmpeg's, with 8 KB frames and sound.
func BenchmarkAVI(b *testing.B) {
	cutAndMerge(b, "avi", func(path string, size int) {
		clip := filepath.Join(b.TempDir(), "clip.avi")
		tool(b, ffmpeg+"-f lavfi -i testsrc2=s=640x360:d=4 -f lavfi -i sine=d=4 -c:v mpeg4 -q:v 4 -c:a mp2", clip)
		tool(b, ffmpeg+"-stream_loop -1 -i", clip, "-c", "copy", "-fs", strconv.Itoa(size), "-f", "avi", path)
	})
}

// BenchmarkFASTA uses records the size of a protein's.
func BenchmarkFASTA(b *testing.B) {
	cutAndMerge(b, "fasta", func(path string, size int) {
		file, err := os.Create(path)
		must(b, err)
		out := bufio.NewWriter(file)
		line := strings.Repeat("ACDEFGHIKLMNPQRSTVWY", 3) + "\n"
		for i := 0; size > 0; i++ {
			n, _ := fmt.Fprintf(out, ">p%d sample\n%s", i, strings.Repeat(line, 1+i%9))
			size -= n
		}
		must(b, out.Flush())
		must(b, file.Close())
	})
}

// cutAndMerge reports the best time of each as a multiple of cp's, and the process's peak memory.
func cutAndMerge(b *testing.B, name string, create func(path string, size int)) {
	work := newBench(b, shipped(b, name))
	source := work.newPath()
	create(source, *megabytes<<20)
	// Each step starts with nothing left to write back, and with as much memory just freed as it will fill.
	// A virtual machine gives idle memory back to its host, and whichever step touched it next would pay to fetch it.
	timed := func(step func()) time.Duration {
		syscall.Sync()
		spare := work.newPath()
		tool(b, "cp --reflink=never", source, spare)
		must(b, os.Remove(spare))
		start := time.Now()
		step()
		return time.Since(start)
	}
	debug.FreeOSMemory()
	must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	var copying, cutting, merging []time.Duration
	for b.Loop() {
		whole := work.newPath()
		copying = append(copying, timed(func() { tool(b, "cp --reflink=never", source, whole) }))
		must(b, os.Remove(whole))
		var pieces []string
		cutting = append(cutting, timed(func() { pieces = cutInEight(work, source) }))
		merging = append(merging, timed(func() { whole = work.merge(pieces) }))
		for _, path := range append(pieces, whole) {
			must(b, os.Remove(path))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Min(copying).Seconds(), "cp-s")
	b.ReportMetric(float64(slices.Min(cutting))/float64(slices.Min(copying)), "cut/cp")
	b.ReportMetric(float64(slices.Min(merging))/float64(slices.Min(copying)), "merge/cp")
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(work.load("/proc/self/status"))[1]), 64)
	must(b, err)
	b.ReportMetric(peak/1000, "peak-MB")
}

func cutInEight(work *bench, source string) []string {
	file, err := formats.Open(work.tb.Context(), work.format, source)
	must(work.t, err)
	defer file.Close()
	return work.split(file, file.Cuts(8))
}
