package descriptors

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"
)

// Up to Zing 0.1.1, video was split by "timeline" blocks in apps and formats. A driver does that now.
const (
	timelineKey = "timeline"
	// originalSuffix names the copy of a file as it was before Migrate.
	originalSuffix = ".original"
)

// shippedTimelines are the digests of the blocks that 0.1.1 shipped. Any other was edited.
var shippedTimelines = []string{"8b254b87c2100e5c", "a0bfc2da06b2452c", "e83fc8503ed1c1fe", "6cabda0e731eeadb", "5953e90d0624ca90", "065ccc90d64754a2"}

// retiredFormat completes a format that had nothing but a timeline.
const retiredFormat = `
grammar: [{name: retired, value: 0, expect: false, else: this format only had a timeline and can be removed}, {type: units}]
units: {size: 1}`

// migrateTree replaces the timeline blocks of a tree as it is read, so that every stored descriptor
// opens: the owner's, an installed one and a job's snapshot. It returns the blocks, and the driver if there is one.
func migrateTree(root *node) (blocks []*node, driver string) {
	take := func(parent *node) bool {
		block := parent.child(timelineKey)
		if block != nil {
			blocks = append(blocks, block)
			parent.children = slices.DeleteFunc(parent.children, func(n *node) bool { return n == block })
		}
		return block != nil
	}
	if format := root.child("format"); format != nil && take(format) && format.child("grammar") == nil && format.child("operation") == nil {
		stub, _ := readYAML([]byte(retiredFormat)) // A test reads it.
		format.children = append(format.children, stub.children...)
	}
	if root.child("app") == nil || root.child("app").child("split") == nil {
		return blocks, ""
	}
	split := root.child("app").child("split")
	ways := split.items()
	if split.child(timelineKey) != nil {
		ways = []*node{split}
	}
	var kept []*node
	for _, way := range ways {
		if take(way) {
			if driver = driverFor(root); driver == "" {
				continue
			}
			way.shape, way.children = asMapping, append(way.children, &node{shape: asText, key: "driver", text: driver, line: way.line})
		}
		kept = append(kept, way)
	}
	if len(kept) < len(ways) {
		split.shape, split.children = asList, kept
	}
	return blocks, driver
}

// driverFor is that of the shipped descriptor that is named after one of an app's programs.
func driverFor(root *node) string {
	var own heading
	own.read(root)
	for _, program := range own.Handles {
		// Most programs have no such file, and an empty one doesn't parse.
		data, _ := shippedFiles.ReadFile("library/apps/" + program + ".yaml")
		if shipped, err := readYAML(data); err == nil {
			if driver := shipped.child("app").child("split").child("driver"); driver != nil {
				return driver.text
			}
		}
	}
	return ""
}

// digest ignores layout, comments and the order of a mapping's keys.
func (n *node) digest() string {
	var parts []string
	for _, child := range n.children {
		parts = append(parts, child.digest())
	}
	if !n.is(asList) {
		slices.Sort(parts)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %s", n.key, n.text, parts)))
}

// Notice says that edits of a timeline block, in the file or in the original kept beside it, no longer apply. It is empty otherwise.
func (s *Source) Notice() string {
	if s.Shipped {
		return ""
	}
	// Few files have an original.
	original, _ := readLimited(s.File + originalSuffix)
	for _, version := range []struct {
		file string
		data []byte
	}{{s.File, s.data}, {s.File + originalSuffix, original}} {
		if !bytes.Contains(version.data, []byte(timelineKey)) {
			continue
		}
		if root, err := parseTree(s.File, version.data); err == nil {
			blocks, _ := migrateTree(root)
			if slices.ContainsFunc(blocks, func(block *node) bool { return !slices.Contains(shippedTimelines, block.digest()) }) {
				return fmt.Sprintf(`the "timeline" block of %s was edited, and those edits no longer apply; list further filters and encoders under the driver's "tables" instead`, version.file)
			}
		}
	}
	return ""
}

// HasTimeline reports, without parsing it, whether a file may need Migrate.
func (s *Source) HasTimeline() bool { return !s.Shipped && s.mentions(timelineKey) }

// Migrate rewrites a YAML file's timeline blocks as they are read anyway, and keeps the original beside it.
// It leaves alone a link, and a file whose layout it can't keep.
func (s *Source) Migrate() error {
	info, err := os.Lstat(s.File)
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	text := migratedText(s.File, s.data)
	if text == nil {
		return nil
	}
	original, err := readLimited(s.File + originalSuffix)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = atomicwriter.WriteFile(s.File+originalSuffix, s.data, info.Mode().Perm())
	case err == nil && !bytes.Equal(original, s.data):
		return nil
	}
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(s.File, text, info.Mode().Perm())
}

// migratedText changes only the blocks' own lines. It is nil unless the result reads as the migrated tree does.
func migratedText(file string, data []byte) []byte {
	root, err := parseTree(file, data)
	if err != nil {
		return nil
	}
	blocks, driver := migrateTree(root)
	text, _ := plainText("descriptor", data) // It has been parsed.
	lines := strings.Split(string(text), "\n")
	for _, block := range slices.Backward(blocks) {
		if block.line < 1 || block.line > len(lines) {
			return nil
		}
		prefix, _, _ := strings.Cut(lines[block.line-1], timelineKey+":")
		end := block.line
		for i := end; i < len(lines); i++ {
			if content := strings.TrimLeft(lines[i], " "); content != "" && len(lines[i])-len(content) > len(prefix) {
				end = i + 1
			} else if content != "" && content[0] != '#' {
				break
			}
		}
		var replacement []string
		if driver != "" {
			replacement = []string{prefix + "driver: " + driver}
		}
		lines = slices.Replace(lines, block.line-1, end, replacement...)
	}
	text = []byte(strings.Join(lines, "\n"))
	if again, err := parseTree(file, text); len(blocks) == 0 || err != nil || again.digest() != root.digest() {
		return nil
	}
	return text
}
