package raster

import (
	"bufio"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

func (m *Image) readPNM(r *bufio.Reader) error {
	head, _ := r.Peek(r.Size())
	if len(head) < 2 || head[1] < '4' || head[1] > '6' {
		return errors.New("of the PNM kinds, only P4, P5 and P6 can be cut into rows")
	}
	magic, end := head[1], 2
	var heightAt [2]int
	numbers := []int{0, 0, 1}
	for i := range min(3, 2+int(magic-'4')) {
		start := skipPNMBlanks(head, end)
		for end = start; end < len(head) && '0' <= head[end] && head[end] <= '9'; {
			end++
		}
		var err error
		if numbers[i], err = strconv.Atoi(string(head[start:end])); err != nil || end == len(head) {
			return fmt.Errorf("its header lacks a number at offset %d", start)
		}
		if i == 1 {
			heightAt = [2]int{start, end}
		}
	}
	if err := m.setSize(numbers[0], numbers[1]); err != nil {
		return err
	}
	if m.Depth = bits.Len(uint(numbers[2])); m.Depth < 1 || m.Depth > 16 {
		return fmt.Errorf("its greatest sample is %d, and must be 1 to 65535", numbers[2])
	}
	sample := (m.Depth + 7) / 8 * 8
	before, after := string(head[:heightAt[0]]), string(head[heightAt[1]:end+1])
	return m.setFlat(&flatFile{
		kind:   fmt.Sprintf("P%c up to %d", magic, numbers[2]),
		header: func(height int, _ int64) ([]byte, error) { return fmt.Append(nil, before, height, after), nil },
	}, end+1, []int{1, sample, 3 * sample}[magic-'4'], 1)
}

func skipPNMBlanks(head []byte, at int) int {
	for inComment := false; at < len(head); at++ {
		c := head[at]
		inComment = c == '#' || inComment && c != '\n' && c != '\r'
		if !inComment && !strings.ContainsRune(" \t\n\v\f\r", rune(c)) {
			break
		}
	}
	return at
}
