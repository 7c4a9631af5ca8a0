package grammar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"zing/descriptors/formula"
	"zing/formats/text"
	"zing/formats/window"
)

// Limits on the text that a tree holds.
const (
	maxText     = 1 << 20
	maxTreeText = 16 << 20
)

// Error is a fault at one place in a file.
type Error struct {
	Offset int64
	Cause  error
}

func (e *Error) Error() string { return fmt.Sprintf("offset %d: %v", e.Offset, e.Cause) }

func (e *Error) Unwrap() error { return e.Cause }

// located gives an error an offset, unless it has a place already.
func located(offset int64, err error) error {
	if err == nil {
		return nil
	}
	_, hasOffset := errors.AsType[*Error](err)
	if _, hasLine := errors.AsType[*text.Error](err); hasOffset || hasLine {
		return err
	}
	return &Error{Offset: offset, Cause: err}
}

// reader builds a tree from a file.
type reader struct {
	*tree
	document *Document
	w        *window.Window
	// here is the next byte to read, and end is that of the enclosing field.
	here, end int64
	// arena holds the nodes. Those of one record are used again for the next.
	arena      []*node
	used, held int
	// transient is set inside a record or an entry, whose nodes don't stay in the tree.
	transient bool
	// facts and unverified gather nodes until their record, entry or file has been read.
	facts, unverified []*node
	// waiting holds the indexes that can be read only once all records are known.
	waiting []*node
}

func (r *reader) newNode(rule *rule, parent *node) (*node, error) {
	if r.used == maxNodes {
		return nil, errTooMany
	}
	if r.used == len(r.arena) {
		r.arena = append(r.arena, new(node))
	}
	n := r.arena[r.used]
	r.used++
	// Setting the fields one by one is several times faster than copying a whole node.
	n.rule, n.parent, n.children, n.value = rule, parent, n.children[:0], formula.Value{}
	n.source, n.sourceSize, n.offset, n.size, n.known = r.here, 0, r.here, 0, settled
	return n, r.Spend(1)
}

func (r *reader) fields(rules []*rule, group *node) error {
	defer r.leave()
	if err := r.enter(); err != nil {
		return err
	}
	for _, rule := range rules {
		if err := r.occurrences(rule, group); err != nil {
			return located(r.here, err)
		}
	}
	return nil
}

func (r *reader) occurrences(rule *rule, group *node) error {
	if present, err := rule.when.Holds(r.in(group)); !present {
		return err
	}
	if rule.repeat == nil {
		return r.field(rule, group)
	}
	for {
		start := r.here
		if again, err := rule.repeat.Holds(r.in(group)); !again {
			return err
		}
		if err := r.field(rule, group); err != nil {
			return err
		}
		if r.here == start {
			return fmt.Errorf("%s repeats without reading anything", rule.label())
		}
	}
}

func (r *reader) field(rule *rule, group *node) (err error) {
	start := r.here
	if rule.transparent() {
		if err = r.Spend(1); err == nil {
			err = r.group(rule, group, group)
		}
	} else if rule.at != nil {
		err = r.lookAt(rule, group)
	} else {
		err = r.node(rule, group)
	}
	if err != nil {
		return located(start, err)
	}
	if holds, err := rule.expect.Holds(r.in(group)); err != nil {
		return located(start, err)
	} else if !holds {
		return located(start, rule.refusal("expected `%s`", rule.expect))
	}
	return nil
}

// refusal prefers the descriptor's own words.
func (r *rule) refusal(format string, args ...any) error {
	if r.Else != "" {
		return errors.New(r.Else)
	}
	return fmt.Errorf(format, args...)
}

func (r *reader) lookAt(rule *rule, group *node) error {
	offset, err := rule.at.Int(r.in(group))
	if err != nil {
		return err
	}
	if offset < 0 || offset > r.document.size {
		return fmt.Errorf("%s would lie at %d, outside the file; it may be cut short", rule.label(), offset)
	}
	here, end := r.here, r.end
	r.here, r.end = offset, r.document.size
	err = r.node(rule, group)
	r.here, r.end = here, end
	return err
}

func (r *reader) node(rule *rule, group *node) error {
	outerEnd := r.end
	if rule.size != nil {
		size, err := rule.size.Int(r.in(group))
		if err != nil {
			return err
		}
		// Many writers leave out the padding at the very end.
		if rule.kind == kindPadding && !r.transient {
			size = min(size, r.end-r.here)
		}
		if err := r.need(rule, size); err != nil {
			return err
		}
		r.end = r.here + size
	}
	n, err := r.newNode(rule, group)
	if err != nil {
		return err
	}
	group.children = append(group.children, n)
	if !r.transient {
		r.register(n)
	}
	if err := r.content(n); err != nil {
		return err
	}
	if rule.size != nil && r.here < r.end {
		if err := r.remainder(n); err != nil {
			return err
		}
	}
	r.end = outerEnd
	n.size, n.sourceSize = r.here-n.source, r.here-n.source
	if rule.Fact && r.transient {
		r.facts = append(r.facts, n)
	}
	if rule.Verify {
		r.unverified = append(r.unverified, n)
	}
	return r.w.Err()
}

var unread = rule{kind: kindBytes}

// remainder keeps the bytes of a group that its fields didn't read.
func (r *reader) remainder(n *node) error {
	if n.rule.kind != kindGroup {
		return fmt.Errorf("%s leaves %d of its bytes unread", n.rule.label(), r.end-r.here)
	}
	return r.node(&unread, n)
}

func (r *reader) need(rule *rule, size int64) error {
	if size < 0 || size > r.end-r.here {
		return fmt.Errorf("%s needs %d bytes, but %d are left; the file is cut short or damaged", rule.label(), size, r.end-r.here)
	}
	return nil
}

func (r *reader) content(n *node) (err error) {
	switch rule := n.rule; rule.kind {
	case kindGroup:
		return r.group(rule, n, n.parent)
	case kindInteger:
		n.value.Int, err = r.integer(rule)
	case kindVarint:
		n.value.Int, err = r.varint(rule)
	case kindDecimal:
		n.value.Int, err = r.decimal(rule)
	case kindText:
		n.value, err = r.text(rule)
	case kindRecord:
		n.value, err = r.textRecord()
	case kindComputed:
		n.value, err = rule.value.Value(r.in(n.parent))
	case kindBytes, kindPadding:
		r.here = r.end
	case kindUnits:
		return r.units(n)
	case kindIndex:
		return r.index(n)
	}
	return err
}

func (r *reader) group(rule *rule, into, around *node) error {
	if rule.choice == nil {
		return r.fields(*rule.fields, into)
	}
	value, err := rule.choice.Value(r.in(around))
	if err != nil {
		return err
	}
	name := value.Text
	if value.Kind != formula.KindText {
		name = value.String()
	}
	rules, found := rule.cases[name]
	if !found {
		rules = rule.cases["else"]
	}
	return r.fields(rules, into)
}

func (r *reader) integer(rule *rule) (int64, error) {
	if err := r.need(rule, int64(rule.width)); err != nil {
		return 0, err
	}
	var full [8]byte
	data := r.w.Peek(r.here, rule.width)
	r.here += int64(rule.width)
	if rule.bigEndian {
		copy(full[8-rule.width:], data)
		return int64(binary.BigEndian.Uint64(full[:])), nil
	}
	copy(full[:], data)
	return int64(binary.LittleEndian.Uint64(full[:])), nil
}

func (r *reader) varint(rule *rule) (int64, error) {
	value, length := binary.Uvarint(r.w.Peek(r.here, int(min(binary.MaxVarintLen64, r.end-r.here))))
	if length <= 0 || value > math.MaxInt64 {
		return 0, fmt.Errorf("%s is not a valid number; the file is cut short or damaged", rule.label())
	}
	r.here += int64(length)
	return int64(value), nil
}

func (r *reader) decimal(rule *rule) (int64, error) {
	const longest = 32
	ahead := string(r.w.Peek(r.here, int(min(longest, r.end-r.here))))
	digits := ahead[:len(ahead)-len(strings.TrimLeft(ahead, "0123456789"))]
	value, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || len(digits) == longest {
		return 0, rule.refusal("expected a number for %s, but found %.12q", rule.label(), ahead)
	}
	r.here += int64(len(digits))
	return value, nil
}

func (r *reader) text(rule *rule) (formula.Value, error) {
	switch {
	case rule.Is != "":
		value, err := r.take(min(int64(len(rule.Is)), r.end-r.here))
		if err == nil && value.Text != rule.Is {
			err = rule.refusal("expected %q, but found %s", rule.Is, value)
		}
		return value, err
	case rule.pattern != nil:
		// A match that runs into either bound fails below.
		affordable := (r.limit - r.steps) / rule.patternCost
		input := byteRunes{r.w, r.here, min(r.end, r.here+min(maxText, affordable)+1)}
		match := rule.pattern.FindReaderIndex(&input)
		if err := r.Spend(int((input.next - r.here + 1) * rule.patternCost)); err != nil {
			return formula.Value{}, err
		}
		if match == nil {
			return formula.Value{}, rule.refusal("expected text like `%s`", rule.Pattern)
		}
		return r.take(int64(match[1]))
	default:
		return r.take(r.end - r.here)
	}
}

func (r *reader) take(length int64) (formula.Value, error) {
	if r.held += int(length); length > maxText || r.held > maxTreeText {
		return formula.Value{}, fmt.Errorf("a text field may have %d bytes, and all of them %d", maxText, maxTreeText)
	}
	value := formula.Text(string(r.w.Peek(r.here, int(length))))
	r.here += length
	return value, r.Spend(int(length / 8))
}

// byteRunes shows a pattern each byte as one character, so that it can match any data.
type byteRunes struct {
	w         *window.Window
	next, end int64
}

func (b *byteRunes) ReadRune() (rune, int, error) {
	if b.next >= b.end {
		return 0, 0, io.EOF
	}
	b.next++
	return rune(b.w.Byte(b.next - 1)), 1, nil
}

// verify checks the derived fields read since the list had the given length.
func (r *reader) verify(since int) error {
	for _, n := range r.unverified[since:] {
		want, err := n.rule.value.Value(r.in(n.parent))
		if err == nil && want != n.value {
			err = fmt.Errorf("%s is %s, but should be %s; the file is damaged", n.rule.label(), n.value, want)
		}
		if err != nil {
			return located(n.source, err)
		}
	}
	r.unverified = r.unverified[:since]
	return nil
}
