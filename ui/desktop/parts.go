package desktop

import (
	"image/color"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/layout"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"zing/ui/wording"
)

func heading(text string) *widget.Label {
	return &widget.Label{Text: text, SizeName: theme.SizeNameHeadingText, TextStyle: fyne.TextStyle{Bold: true}}
}

// title is one bold line, which may hold anyone's text.
func title(text string) *widget.Label {
	return &widget.Label{Text: wording.Printable(text), TextStyle: fyne.TextStyle{Bold: true}, Truncation: fyne.TextTruncateEllipsis}
}

// caption is one small, muted line, which may hold anyone's text.
func caption(text string) *widget.Label {
	return &widget.Label{Text: wording.Printable(text), SizeName: theme.SizeNameCaptionText, Importance: widget.LowImportance, Truncation: fyne.TextTruncateEllipsis}
}

// tag is a caption that takes just the width it needs.
func tag(text string) *widget.Label {
	label := caption(text)
	label.Truncation = fyne.TextTruncateOff
	return label
}

// prose is muted text that wraps.
func prose(text string) *widget.Label {
	return &widget.Label{Text: text, Wrapping: fyne.TextWrapWord, Importance: widget.LowImportance}
}

// code is text to be copied exactly. It isn't monospaced, since Fyne cuts that font's underscores off.
func code(text string) *widget.Label {
	return &widget.Label{Text: text, Wrapping: fyne.TextWrapWord, SizeName: sizeCode, Selectable: true}
}

// setText repaints only for a change, since most polls bring none.
func setText(label *widget.Label, text string) {
	if text = wording.Printable(text); label.Text != text {
		label.SetText(text)
	}
}

func showIf(shown bool, object fyne.CanvasObject) {
	switch {
	case shown == object.Visible():
	case shown:
		object.Show()
	default:
		object.Hide()
	}
}

// sentence gives one of the agent's messages a capital.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	// A program's or file's name keeps its spelling.
	if word, _, _ := strings.Cut(text, " "); text == "" || strings.ContainsAny(word, "./-_") {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// lastLines returns the end of a program's output, without blank lines.
func lastLines(output []byte, most int) string {
	all := strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' || r == '\r' })
	all = slices.DeleteFunc(all, func(line string) bool { return strings.TrimSpace(line) == "" })
	return printableLines(strings.TrimSpace(strings.Join(all[max(0, len(all)-most):], "\n")))
}

func printableLines(text string) string {
	all := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i, line := range all {
		all[i] = wording.Printable(line)
	}
	return strings.Join(all, "\n")
}

func column(gap float32, objects ...fyne.CanvasObject) *fyne.Container {
	return container.New(layout.NewCustomPaddedVBoxLayout(gap), objects...)
}

// lines stacks labels as closely as the lines of a paragraph.
func lines(labels ...fyne.CanvasObject) *fyne.Container { return column(-14, labels...) }

func inset(by float32, object fyne.CanvasObject) *fyne.Container {
	return container.New(layout.NewCustomPaddedLayout(by, by, by, by), object)
}

// scrolling leaves room for the bar beside the cards.
func scrolling(cards ...fyne.CanvasObject) *container.Scroll {
	return container.NewVScroll(container.New(layout.NewCustomPaddedLayout(0, 2, 2, 12), column(10, cards...)))
}

func strut(width, height float32) fyne.CanvasObject {
	space := canvas.NewRectangle(color.Transparent)
	space.SetMinSize(fyne.NewSize(width, height))
	return space
}

// withActions puts buttons at the right of an object, at their own height.
func withActions(object fyne.CanvasObject, actions ...fyne.CanvasObject) *fyne.Container {
	return container.NewBorder(nil, nil, nil, container.NewCenter(container.NewHBox(actions...)), object)
}

// framed puts a page's name, a line about it and its buttons above its body.
func framed(name, about string, body fyne.CanvasObject, actions ...fyne.CanvasObject) fyne.CanvasObject {
	return container.NewBorder(column(0, withActions(lines(heading(name), prose(about)), actions...), strut(0, 6)), nil, nil, nil, body)
}

// section is a card with a name.
func section(name string, content ...fyne.CanvasObject) *panel {
	return newPanel(inset(8, column(0, append([]fyne.CanvasObject{title(name)}, content...)...)))
}

// emptyState says why there is nothing to see, and offers the next step.
func emptyState(icon fyne.Resource, headline, advice string, action *button) fyne.CanvasObject {
	name, text := title(headline), prose(advice)
	name.Alignment, name.SizeName, text.Alignment = fyne.TextAlignCenter, theme.SizeNameSubHeadingText, fyne.TextAlignCenter
	return container.NewCenter(column(8, container.NewCenter(badge(icon, 64, true)), lines(name, text), container.NewCenter(action), strut(440, 0)))
}

// badge is an icon on a tinted square.
func badge(icon fyne.Resource, size float32, lively bool) fyne.CanvasObject {
	tint, fill := theme.ColorNameDisabled, colorTrack
	if lively {
		tint, fill = theme.ColorNamePrimary, theme.ColorNameSelection
	}
	square := newPanel(container.NewStack(strut(size, size), inset(size/5, widget.NewIcon(theme.NewColoredResource(icon, tint)))))
	square.fill, square.edge = fill, ""
	return square
}

// panel is a background in the theme's colours.
type panel struct {
	widget.BaseWidget
	content    fyne.CanvasObject
	fill, edge fyne.ThemeColorName
	flat       bool
}

func newPanel(content fyne.CanvasObject) *panel {
	p := &panel{content: content, fill: colorCard, edge: theme.ColorNameSeparator}
	p.ExtendBaseWidget(p)
	return p
}

func (p *panel) CreateRenderer() fyne.WidgetRenderer {
	r := &panelRenderer{panel: p, back: &canvas.Rectangle{}}
	r.WidgetRenderer = widget.NewSimpleRenderer(container.NewStack(r.back, p.content))
	r.paint()
	return r
}

type panelRenderer struct {
	fyne.WidgetRenderer
	panel *panel
	back  *canvas.Rectangle
}

func (r *panelRenderer) paint() {
	if r.back.FillColor = theme.Color(r.panel.fill); !r.panel.flat {
		r.back.CornerRadius = 12
	}
	if !r.panel.flat && r.panel.edge != "" {
		r.back.StrokeColor, r.back.StrokeWidth = theme.Color(r.panel.edge), 1
	}
}

func (r *panelRenderer) Refresh() {
	r.paint()
	r.WidgetRenderer.Refresh()
}

// notice is a message in a coloured frame, hidden while it is empty.
type notice struct {
	*fyne.Container
	text *widget.Label
}

func newNotice(edge fyne.ThemeColorName) *notice {
	n := &notice{text: &widget.Label{Wrapping: fyne.TextWrapWord}}
	frame := newPanel(n.text)
	frame.edge = edge
	n.Container = container.NewStack(frame)
	n.Hide()
	return n
}

func newProblem() *notice { return newNotice(theme.ColorNameError) }

func (n *notice) say(text string) {
	setText(n.text, text)
	showIf(text != "", n.Container)
}

// dot is a small coloured circle.
type dot struct{ circle *canvas.Circle }

func newDot(fill color.Color) *dot { return &dot{canvas.NewCircle(fill)} }

func (d *dot) paint(fill color.Color) {
	if d.circle.FillColor != fill {
		d.circle.FillColor = fill
		d.circle.Refresh()
	}
}

// leading places the dot before a label.
func (d *dot) leading() fyne.CanvasObject {
	return container.New(layout.NewCustomPaddedLayout(0, 0, 10, -4), container.NewCenter(container.NewGridWrap(fyne.NewSquareSize(10), d.circle)))
}

func (s *shell) copyButton(text func() string) *button {
	b := quiet("", nil)
	b.Icon, b.OnTapped = theme.ContentCopyIcon(), func() {
		s.app.Clipboard().SetContent(text())
		b.SetIcon(theme.ConfirmIcon())
	}
	return b
}

// well sets code off from its surroundings.
func well(content fyne.CanvasObject) *panel {
	p := newPanel(content)
	p.fill, p.edge = theme.ColorNameInputBackground, ""
	return p
}

// fixedMinimum stacks objects, and asks for one size whatever they need. The window grows to what its content asks
// for, and wrapped text that has no width yet asks for a great height.
type fixedMinimum fyne.Size

func (f fixedMinimum) MinSize([]fyne.CanvasObject) fyne.Size { return fyne.Size(f) }

func (fixedMinimum) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	for _, object := range objects {
		if object.Visible() {
			object.Resize(size)
		}
	}
}
