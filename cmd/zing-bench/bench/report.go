package bench

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// A figure is one measurement, and the target that it is held to, if any.
type figure struct {
	work, ours, reference string
	value, target         float64
	unit                  string
	// atMost means that less is better.
	atMost bool
}

// score is the figure as a multiple of its target, so that 1 or more meets it.
func (f figure) score() float64 {
	if f.atMost {
		return f.target / f.value
	}
	return f.value / f.target
}

func (f figure) show(number float64) string {
	if number >= 1000 {
		return fmt.Sprintf("%.0f%s", number, f.unit)
	}
	return fmt.Sprintf("%.3g%s", number, f.unit)
}

func (f figure) goal() string {
	if f.atMost {
		return "at most " + f.show(f.target)
	}
	return f.show(f.target)
}

const tableHead = "| Work | Zing | Reference | Result | Target |\n| --- | --- | --- | --- | --- |\n"

func (f figure) tableRow() string {
	verdict := ""
	if f.target > 0 {
		if verdict = f.goal() + ": met"; f.score() < 1 {
			verdict = f.goal() + ": **missed**"
		}
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s |\n", f.work, f.ours, f.reference, f.show(f.value), verdict)
}

// drawChart gives each figure with a target a bar, scaled so that all targets lie on one line.
func drawChart(figures []figure) string {
	const width, left, targetWidth, top, step, longest = 980, 470, 220, 40, 32, 1.5
	figures = slices.DeleteFunc(slices.Clone(figures), func(f figure) bool { return f.target == 0 })
	height := top + step*len(figures) + 10
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n", width, height)
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="white"/>`)
	text := func(x, y int, anchor, colour, words string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, colour, html.EscapeString(words))
	}
	text(left-10, top-16, "end", "#666", fmt.Sprintf("Longer is better. Bars stop at %g times the target.", longest))
	text(left+targetWidth, top-16, "middle", "black", "target")
	for i, f := range figures {
		y, colour := top+step*i, "#2b7bba"
		if f.score() < 1 {
			colour = "#d9730d"
		}
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="18" fill="%s"/>`+"\n", left, y+4, targetWidth*min(f.score(), longest), colour)
		text(left-10, y+11, "end", "black", f.work)
		text(left-10, y+24, "end", "#666", f.reference)
		text(left+longest*targetWidth+10, y+17, "start", "black", f.show(f.value)+" ("+f.goal()+")")
	}
	fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="black" stroke-dasharray="4 3"/>`+"\n</svg>\n", left+targetWidth, top-10, height-8)
	return svg.String()
}
