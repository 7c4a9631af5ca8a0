package aggregate

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"zing/descriptors"
)

// Limits on what is held in memory.
const (
	maxHeader = 16 << 20
	maxFooter = 1 << 20
)

// parts is a piece, taken apart.
type parts struct {
	header string
	body   section
	footer footer
}

// footer is text with counts in it: text[0], counts[0], text[1] and so on.
type footer struct {
	text   []string
	counts []int64
}

func (f footer) String() string {
	var out strings.Builder
	for i, text := range f.text {
		out.WriteString(text)
		if i < len(f.counts) {
			out.WriteString(strconv.FormatInt(f.counts[i], 10))
		}
	}
	return out.String()
}

// splitMargins returns nil for an empty piece: many apps print no header when they find nothing.
func splitMargins(merge descriptors.Merge, path string) (*parts, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return nil, err
	}
	p, end := &parts{}, info.Size()
	if merge.Footer != nil {
		text, err := readFooter(merge.Footer, file, end)
		if err != nil {
			return nil, err
		}
		if p.footer, err = findCounts(text, merge.Footer.Sum); err != nil {
			return nil, err
		}
		end -= int64(len(text))
	}
	if merge.Header != nil {
		if p.header, err = readHeader(merge.Header, io.LimitReader(file, min(end, maxHeader+1))); err != nil {
			return nil, err
		}
	}
	p.body = section{path, int64(len(p.header)), end - int64(len(p.header))}
	return p, nil
}

func withoutLineEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

func readHeader(rule *descriptors.Header, from io.Reader) (string, error) {
	var header []byte
	r := bufio.NewReader(from)
	for n := 0; rule.Lines == 0 || n < rule.Lines; n++ {
		line, err := r.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		if len(line) == 0 && rule.Lines > 0 {
			return "", fmt.Errorf("the piece ends after %d of its header's %d lines", n, rule.Lines)
		}
		if len(line) == 0 || rule.Until != "" && rule.Until.Compiled().Match(withoutLineEnd(line)) ||
			rule.While != "" && !rule.While.Compiled().Match(withoutLineEnd(line)) {
			break
		}
		if header = append(header, line...); len(header) > maxHeader {
			return "", fmt.Errorf("the piece's header is longer than %d bytes", maxHeader)
		}
	}
	return string(header), nil
}

func readFooter(rule *descriptors.Footer, file io.ReaderAt, size int64) (string, error) {
	tail := make([]byte, min(size, maxFooter))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return "", err
	}
	for end, n := len(tail), 1; end > 0; n++ {
		start := bytes.LastIndexByte(tail[:end-1], '\n') + 1
		if start == 0 && size > maxFooter {
			break
		}
		if n == rule.Lines || rule.From != "" && rule.From.Compiled().Match(withoutLineEnd(tail[start:end])) {
			return string(tail[start:]), nil
		}
		end = start
	}
	return "", fmt.Errorf("the piece has no footer in its last %d bytes", len(tail))
}

func findCounts(text string, pattern descriptors.Regex) (f footer, err error) {
	end := 0
	if pattern != "" {
		for _, match := range ("(?m)" + pattern).Compiled().FindAllStringSubmatchIndex(text, -1) {
			for group := range slices.Chunk(match[2:], 2) {
				if group[0] < end {
					continue
				}
				count, err := strconv.ParseInt(text[group[0]:group[1]], 10, 48)
				if err != nil {
					return f, fmt.Errorf("the footer's count %.40q is no whole number", text[group[0]:group[1]])
				}
				f.text, f.counts, end = append(f.text, text[end:group[0]]), append(f.counts, count), group[1]
			}
		}
	}
	f.text = append(f.text, text[end:])
	return f, nil
}

// absorb adds another piece's counts. It refuses margins that differ, since dropping them could lose results.
func (p *parts) absorb(merge descriptors.Merge, other *parts) error {
	if merge.Header != nil && !merge.Header.Varies && other.header != p.header {
		return fmt.Errorf("the header %.80q differs from the first piece's, %.80q", other.header, p.header)
	}
	if len(other.footer.counts) != len(p.footer.counts) ||
		merge.Footer != nil && !merge.Footer.Varies && !slices.Equal(other.footer.text, p.footer.text) {
		return fmt.Errorf("the footer %.80q differs from the first piece's, %.80q", other.footer, p.footer)
	}
	for i, count := range other.footer.counts {
		p.footer.counts[i] += count
	}
	return nil
}
