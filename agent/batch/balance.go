package batch

import "slices"

const (
	// cutCost is what cutting and joining add to a file's time.
	cutCost = 1.15
	// hugeSize is a file whose work would be too much to lose to a pause, or to a peer that leaves.
	hugeSize = 256 << 20
	// A file below this part of a slot's work can't hold up the end by much.
	slight = 1.0 / 16
)

// worthCutting says how many of the first items to cut, so that so many slots finish soonest. The items are sorted by weight.
func worthCutting(items []*item, slots int) (best int) {
	var total, cut float64
	for _, it := range items {
		if total += it.weight; it.Stamp.Size >= hugeSize {
			best, cut = best+1, cut+it.weight
		}
	}
	soonest := 0.0
	for count := best; count <= len(items); count++ {
		if end := makespan(items[count:], slots) + cutCost*cut/float64(slots); soonest == 0 || end < soonest {
			best, soonest = count, end
		}
		if count == len(items) || items[count].weight < slight*total/float64(slots) {
			break
		}
		cut += items[count].weight
	}
	return best
}

// makespan is when the last slot ends, if each item goes to the one that is free first.
func makespan(items []*item, slots int) float64 {
	ends := make([]float64, slots)
	for _, it := range items {
		ends[slices.Index(ends, slices.Min(ends))] += it.weight
	}
	return slices.Max(ends)
}
