package grammar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"
	"strconv"

	"zing/descriptors/formula"
	"zing/formats/window"
)

const maxPadding = 1 << 16

// derive runs work for a node, unless that is what led here.
func (t *tree) derive(n *node, busy nodeFlags, work func() error) error {
	if n.known&busy != 0 {
		return fmt.Errorf("%s depends on itself", n.rule.label())
	}
	group := t.group
	n.known |= busy
	err := t.enter()
	if err == nil {
		err = work()
	}
	t.leave()
	n.known &^= busy
	t.group = group
	return err
}

// valueOf works a derived field out when it is first needed, so that fields may depend on later ones.
func (t *tree) valueOf(n *node) (formula.Value, error) {
	if n.known&knownValue != 0 {
		return n.value, nil
	}
	err := t.derive(n, deriving, func() (err error) {
		if n.rule.value != nil {
			n.value, err = n.rule.value.Value(t.in(n.parent))
		} else if n.rule.Fact {
			n.value, err = t.fact(n.rule.name)
		}
		return err
	})
	n.known |= knownValue
	return n.value, err
}

func (t *tree) sizeOf(n *node) (int64, error) {
	if n.known&knownSize != 0 {
		return n.size, nil
	}
	err := t.derive(n, sizing, func() (err error) {
		n.size, err = t.measure(n)
		return err
	})
	n.known |= knownSize
	return n.size, err
}

func (t *tree) measure(n *node) (size int64, err error) {
	switch n.rule.kind {
	case kindGroup:
		return t.sizeOfAll(n.children)
	case kindInteger:
		return int64(n.rule.width), nil
	case kindBytes:
		return n.sourceSize, nil
	case kindPadding:
		if size, err = n.rule.size.Int(t.in(n.parent)); size < 0 || size > maxPadding {
			return 0, fmt.Errorf("padding may have up to %d bytes, not %d", maxPadding, size)
		}
		return size, err
	case kindUnits:
		if r := t.runIn(n); r != nil {
			return r.size, nil
		}
		return 0, nil
	case kindIndex:
		return t.measureIndex(n)
	default:
		encoded, err := t.encode(nil, n)
		return int64(len(encoded)), err
	}
}

// measureIndex works out only the first entry if all have one size.
func (t *tree) measureIndex(index *node) (size int64, err error) {
	varies := slices.ContainsFunc(*index.rule.index.entry.fields, func(r *rule) bool { return r.kind != kindInteger && r.kind != kindComputed })
	var entrySize int64
	err = t.eachEntry(index, func(entry *node) (err error) {
		if varies || size == 0 {
			entrySize, err = t.sizeOf(entry)
		}
		size += entrySize
		return err
	})
	return size, err
}

func (t *tree) sizeOfAll(nodes []*node) (total int64, err error) {
	for _, n := range nodes {
		if n.virtual() {
			continue
		}
		size, err := t.sizeOf(n)
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, t.Spend(len(nodes))
}

func (t *tree) offsetOf(n *node) (int64, error) {
	if n.known&knownOffset != 0 || n.parent == nil {
		return n.offset, nil
	}
	start, err := t.offsetOf(n.parent)
	if err != nil {
		return 0, err
	}
	for i, sibling := range n.parent.children {
		if sibling == n {
			before, err := t.sizeOfAll(n.parent.children[:i])
			n.offset, n.known = start+before, n.known|knownOffset
			return n.offset, err
		}
	}
	return 0, errors.New("a field of an index entry has no offset")
}

func (t *tree) checksum(nodes []*node) (int64, error) {
	hash := crc32.NewIEEE()
	out := window.NewOutput(hash)
	for _, n := range nodes {
		size, err := t.sizeOf(n)
		if err == nil {
			err = t.Spend(1024 + int(size))
		}
		if err == nil {
			err = t.write(out, n)
		}
		if err != nil {
			return 0, err
		}
	}
	err := out.Flush()
	return int64(hash.Sum32()), err
}

// eachEntry fills one node with each record's entry in turn.
func (t *tree) eachEntry(index *node, visit func(entry *node) error) error {
	created := t.created
	defer func() { t.created = created }()
	entry, err := t.create(index.rule.index.entry, index)
	if err != nil {
		return err
	}
	return t.in(index).EachRecord(func() error {
		if listed, err := index.rule.index.only.Holds(t.in(index)); !listed {
			return err
		}
		entry.walk(func(n *node) { n.known = 0 })
		return visit(entry)
	})
}

func (t *tree) write(out *window.Output, n *node) error {
	if n.virtual() {
		return nil
	}
	if n.known&asRead != 0 || n.rule.kind == kindBytes {
		return out.Copy(t.source, n.source, n.sourceSize)
	}
	switch n.rule.kind {
	case kindGroup:
		for _, child := range n.children {
			if err := t.write(out, child); err != nil {
				return err
			}
		}
		return t.Spend(len(n.children))
	case kindUnits:
		if r := t.runIn(n); r != nil {
			return t.body.write(out, r)
		}
		return nil
	case kindIndex:
		return t.derive(n, deriving, func() error {
			return t.eachEntry(n, func(entry *node) error { return t.write(out, entry) })
		})
	default:
		encoded, err := t.encode(out.AvailableBuffer(), n)
		if err == nil {
			_, err = out.Write(encoded)
		}
		if err == nil {
			err = t.Spend(len(encoded) / 8)
		}
		return err
	}
}

// encode appends the bytes of a number, text or padding.
func (t *tree) encode(data []byte, n *node) ([]byte, error) {
	r := n.rule
	if r.kind == kindPadding {
		size, err := t.sizeOf(n)
		return append(data, make([]byte, size)...), err
	}
	value, err := t.valueOf(n)
	if err != nil {
		return nil, err
	}
	if isText := r.kind == kindText || r.kind == kindRecord; isText != (value.Kind == formula.KindText) {
		return nil, fmt.Errorf("%s can't hold %s", r.label(), value)
	} else if isText {
		return append(data, value.Text...), nil
	}
	if r.width != 8 && (value.Int < 0 || r.kind == kindInteger && bits.Len64(uint64(value.Int)) > 8*r.width) {
		return nil, fmt.Errorf("%s would be %d, which this format can't hold; a file of this kind can't be so large", r.label(), value.Int)
	}
	switch {
	case r.kind == kindVarint:
		return binary.AppendUvarint(data, uint64(value.Int)), nil
	case r.kind == kindDecimal:
		return strconv.AppendInt(data, value.Int, 10), nil
	case r.bigEndian:
		return binary.BigEndian.AppendUint64(data, uint64(value.Int)<<(64-8*r.width))[:len(data)+r.width], nil
	default:
		return binary.LittleEndian.AppendUint64(data, uint64(value.Int))[:len(data)+r.width], nil
	}
}
