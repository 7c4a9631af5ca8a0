package each

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"zing/gridlet"
)

// heldInMemory bounds the bytes of output that wait in memory for an earlier task.
const heldInMemory = 8 << 20

// printer writes each task's output whole, in input order.
type printer struct {
	stdout, stderr io.Writer
	scratch        string

	mutex sync.Mutex
	live  map[int][2]*liveStream
	next  int
	early map[int]*printout
	held  int
}

type printout struct {
	stdout, stderr gridlet.Output
	number         int
	tag            string
	notes          []string
	// staged means that it may mention paths by their staged names.
	staged bool
}

func (o *printout) inline() int { return len(o.stdout.Inline) + len(o.stderr.Inline) }

func (p *printer) has(index int) bool { return index < p.next || p.early[index] != nil }

func (p *printer) add(index int, out *printout) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if index != p.next && p.held+out.inline() > heldInMemory {
		for i, stream := range []*gridlet.Output{&out.stdout, &out.stderr} {
			if len(stream.Inline) == 0 {
				continue
			}
			stream.Path = filepath.Join(p.scratch, fmt.Sprintf("%d.%d", index, i))
			if err := os.WriteFile(stream.Path, stream.Inline, 0o600); err != nil {
				return err
			}
			stream.Inline = nil
		}
	}
	p.early[index] = out
	p.held += out.inline()
	for ; p.early[p.next] != nil; p.next++ {
		if err := p.print(p.next); err != nil {
			return err
		}
	}
	for _, stream := range p.live[p.next] {
		stream.catchUp()
	}
	return nil
}

// flush prints what still waits for tasks that will never finish.
func (p *printer) flush() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, index := range slices.Sorted(maps.Keys(p.early)) {
		if err := p.print(index); err != nil {
			return err
		}
	}
	return nil
}

func (p *printer) print(index int) error {
	out := p.early[index]
	delete(p.early, index)
	p.held -= out.inline()
	live := p.live[index]
	delete(p.live, index)
	err := errors.Join(
		printStream(&lineWriter{to: p.stdout, tag: out.tag, skip: live[0].skip()}, out.stdout, out.staged),
		printStream(&lineWriter{to: p.stderr, tag: out.tag, skip: live[1].skip()}, out.stderr, out.staged))
	for _, note := range out.notes {
		fmt.Fprintf(p.stderr, "zing: task %d: %s\n", out.number, note)
	}
	return err
}

// textProbe is how much of a stream shows whether it is text.
const textProbe = 64 << 10

func isText(start []byte) bool { return bytes.IndexByte(start, 0) < 0 }

// printStream copies a stream. In text, it gives staged paths back the names that the user typed.
func printStream(w io.Writer, stream gridlet.Output, staged bool) error {
	if stream.Path == "" && len(stream.Inline) == 0 {
		return nil
	}
	if !staged {
		_, err := stream.WriteTo(w)
		return err
	}
	from, err := stream.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	lines, to := bufio.NewReaderSize(from, textProbe), bufio.NewWriter(w)
	if head, _ := lines.Peek(lines.Size()); !isText(head) {
		_, err := lines.WriteTo(w)
		return err
	}
	for {
		line, err := lines.ReadSlice('\n')
		_, _ = to.WriteString(unstaged(string(line))) // Flush reports any error
		if err == io.EOF {
			return to.Flush()
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
