package desktop

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"
)

// Fyne gives a key only to the control that has the focus. These controls hand Escape on to the window.

func passesEscape(control fyne.CanvasObject, event *fyne.KeyEvent) bool {
	screen := fyne.CurrentApp().Driver().CanvasForObject(control)
	if event.Name != fyne.KeyEscape || screen == nil {
		return false
	}
	screen.OnTypedKey()(event)
	return true
}

type button struct{ widget.Button }

func newButton(text string, tapped func()) *button { return newIconButton(text, nil, tapped) }

func newIconButton(text string, icon fyne.Resource, tapped func()) *button {
	b := &button{widget.Button{Text: text, Icon: icon, OnTapped: tapped}}
	b.ExtendBaseWidget(b)
	return b
}

func primary(text string, tapped func()) *button {
	b := newButton(text, tapped)
	b.Importance = widget.HighImportance
	return b
}

// quiet is a button with no frame.
func quiet(text string, tapped func()) *button {
	b := newButton(text, tapped)
	b.Importance = widget.LowImportance
	return b
}

func (b *button) TypedKey(event *fyne.KeyEvent) {
	if event.Name == fyne.KeyReturn || event.Name == fyne.KeyEnter {
		b.Tapped(nil)
	} else if !passesEscape(b, event) {
		b.Button.TypedKey(event)
	}
}

type entry struct{ widget.Entry }

func newEntry(text string) *entry {
	e := &entry{widget.Entry{Text: text, Wrapping: fyne.TextWrap(fyne.TextTruncateClip)}}
	e.ExtendBaseWidget(e)
	return e
}

func (e *entry) TypedKey(event *fyne.KeyEvent) {
	if !passesEscape(e, event) {
		e.Entry.TypedKey(event)
	}
}

type dropDown struct{ widget.Select }

func newDropDown(options []string, selected string, changed func(string)) *dropDown {
	d := &dropDown{widget.Select{Options: options, Selected: selected, OnChanged: changed}}
	d.ExtendBaseWidget(d)
	return d
}

func (d *dropDown) TypedKey(event *fyne.KeyEvent) {
	if !passesEscape(d, event) {
		d.Select.TypedKey(event)
	}
}
