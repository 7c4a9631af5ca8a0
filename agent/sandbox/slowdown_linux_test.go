package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// ownerTask counts on every core. Each process then prints its nanoseconds on a core and in the queue for one.
const ownerTask = `for _ in $(seq $1); do
	{ for ((i = 0; i < $2; i++)); do :; done; read -r ran queued _ </proc/$BASHPID/schedstat; echo $ran $queued; } &
done; wait`

// BenchmarkOwnerSlowdown times a task on every core, alone and beside a spinning guest on every core.
// It reports how much longer that takes, and how much of it is spent waiting for a core: a machine's
// own pace drifts by more than guests take. The burst shows the fixed cost of spreading a task over busy cores.
func BenchmarkOwnerSlowdown(b *testing.B) {
	var boxes []*Box
	for range runtime.NumCPU() {
		box := newBox(b, ModeNamespaces, Config{Guest: true, Limits: Limits{Memory: 1 << 30, Scratch: 1 << 30}})
		background(b.Context(), b, box, `echo; while :; do :; done`)
		boxes = append(boxes, box)
	}
	timed := func(b *testing.B, steps int, set func(*Box)) (seconds, waiting float64) {
		for _, box := range boxes {
			set(box)
		}
		began := time.Now()
		printed, err := exec.Command("bash", "-c", ownerTask, "bash", strconv.Itoa(len(boxes)), strconv.Itoa(steps)).Output()
		seconds = time.Since(began).Seconds()
		must(b, err)
		for line := range strings.Lines(string(printed)) {
			var ran, queued float64
			_, err := fmt.Sscan(line, &ran, &queued)
			must(b, err)
			waiting += queued / ran / float64(len(boxes))
		}
		return seconds, waiting
	}
	for _, task := range []struct {
		name  string
		steps int
	}{{"task", 4_000_000}, {"burst", 400_000}} {
		b.Run(task.name, func(b *testing.B) {
			var slower, waited []float64
			for b.Loop() {
				beside, waitedBeside := timed(b, task.steps, (*Box).Thaw)
				alone, waitedAlone := timed(b, task.steps, (*Box).Freeze)
				slower, waited = append(slower, beside/alone-1), append(waited, waitedBeside-waitedAlone)
			}
			for unit, shares := range map[string][]float64{"%-slower": slower, "%-waiting": waited} {
				slices.Sort(shares)
				b.ReportMetric(100*shares[len(shares)/2], unit)
			}
		})
	}
}
