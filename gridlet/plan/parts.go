package plan

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
)

// longestPart is the length of the longest stretch of a file without a separator, not counting line ends.
// Unlike read, it takes a file of any size.
func (p *planner) longestPart(typed, separator string) (longest int, err error) {
	if len(separator) != 1 {
		return 0, errors.New("longestPart takes a separator of one byte")
	}
	if info := p.user.stat(typed); info == nil || !info.Mode().IsRegular() {
		return 0, whole("%q is not a file that can be read", typed)
	}
	file, err := os.Open(p.user.path(typed))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	text, length := bufio.NewReaderSize(file, 256<<10), 0
	for {
		part, err := text.ReadSlice(separator[0])
		length += len(part) - bytes.Count(part, []byte{'\n'})
		longest = max(longest, length)
		switch {
		case err == nil:
			length = 0
		case errors.Is(err, io.EOF):
			return longest, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return 0, err
		}
	}
}
