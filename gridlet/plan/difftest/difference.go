package difftest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"zing/formats/raster"
)

// firstDifference says where two files part: by row for an image, and otherwise by line.
func firstDifference(ctx context.Context, plain, ours string) string {
	if _, err := raster.Open(plain); err == nil {
		if err := raster.Same(ctx, plain, ours); err != nil {
			return err.Error()
		}
	}
	where, err := firstDifferentLine(plain, ours)
	if err != nil {
		return err.Error()
	}
	return where
}

func firstDifferentLine(plain, ours string) (string, error) {
	var readers [2]*bufio.Reader
	for i, path := range []string{plain, ours} {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		readers[i] = bufio.NewReader(file)
	}
	for line, offset := 1, 0; ; line++ {
		want, errPlain := readers[0].ReadBytes('\n')
		got, errOurs := readers[1].ReadBytes('\n')
		for _, err := range []error{errPlain, errOurs} {
			if err != nil && !errors.Is(err, io.EOF) {
				return "", err
			}
		}
		if bytes.Equal(want, got) && len(want) > 0 {
			offset += len(want)
			continue
		}
		same := 0
		for same < min(len(want), len(got)) && want[same] == got[same] {
			same++
		}
		from := max(0, same-20)
		return fmt.Sprintf("line %d, at offset %d, has %.60q in place of %.60q", line, offset+same, got[from:], want[from:]), nil
	}
}
