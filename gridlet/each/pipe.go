package each

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"zing/gridlet"
	"zing/gridlet/outputs"
	"zing/gridlet/wake"
)

const (
	// stdinName is a task's block, in its folder on a donor.
	stdinName = markPrefix + "stdin"
	// largestBlock bounds a block of --pipe, which is held in memory, and a record.
	largestBlock = 1 << 30
	// Standard input is read ahead by so many blocks, or by fewer if they hold so many bytes.
	mostSpooled, mostSpooledBytes = 1024, 1 << 30
	spoolPrefix                   = "zing-pipe-"
)

// Pipe says how standard input, or a file, is cut into the blocks that tasks read.
type Pipe struct {
	// File is the one that --pipepart cuts. Its values are "FROM-TO", and each block follows its first Header bytes.
	File   []byte
	Stamp  outputs.Stamp
	Header int64
	// Spool is the folder in which each block of --pipe waits, named by its value, until its task has ended.
	Spool []byte

	// A block has so many Records, or else about Size bytes. Records are parted between End and Start.
	Size, Records int
	Start, End    []byte
	HasHeader     bool
}

func (p *parser) readPipe() (err error) {
	o := &p.options
	pipe := &Pipe{HasHeader: o.Header != "", End: []byte("\n")}
	unescape := strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "\r", `\0`, "\x00")
	if o.RecStart != nil {
		pipe.Start, pipe.End = []byte(unescape.Replace(*o.RecStart)), nil
	}
	if o.RecEnd != nil {
		pipe.End = []byte(unescape.Replace(*o.RecEnd))
	}
	if pipe.Size, err = parseSize(cmp.Or(o.Block, "1M")); err != nil {
		return err
	}
	if text := cmp.Or(o.MaxReplace, o.MaxArgs); text != "" {
		if pipe.Records, err = strconv.Atoi(text); err != nil || pipe.Records < 1 || len(pipe.Start)+len(pipe.End) == 0 {
			return fmt.Errorf("with --pipe, -N takes a number of records, not %q", text)
		}
	}
	files := o.ArgFiles
	if len(p.sources) > 0 && p.sources[0] == "::::" {
		files, p.sources = append(files, p.sources[1:]...), nil
	}
	switch p.Pipe = pipe; {
	case pipe.HasHeader && o.Header != ":":
		return errors.New("--header takes :, which repeats the first line in every block")
	case len(p.sources) > 0 || o.Copies > 0 || o.Colsep != "":
		return errors.New("with --pipe or --pipepart a task gets a block in place of values; leave out :::, --copies and --colsep")
	case o.PipePart && (len(files) != 1 || pipe.Records > 0):
		return errors.New("--pipepart cuts one file by --block; name it with -a, and use --pipe for -N")
	case o.PipePart:
		return p.cutFile(files[0])
	case len(files) > 0:
		return errors.New("--pipe reads standard input; use --pipepart for a file")
	case !o.Gather && !o.Resume && !o.ResumeFailed:
		p.Stream = true
	}
	spool, err := os.MkdirTemp("", spoolPrefix)
	if pipe.Spool = []byte(spool); err != nil || p.Stream {
		return err
	}
	p.Sources = []Source{{}}
	for value, err := range pipe.Blocks(context.Background(), o.Stdin, false) {
		if err != nil {
			return errors.Join(err, pipe.Remove())
		}
		p.Sources[0].Values = p.Sources[0].Values.with(value)
	}
	return nil
}

// parseSize follows GNU parallel: k, m and g count thousands, and K, M and G count 1024s.
func parseSize(text string) (int, error) {
	number, unit := text, 1.0
	if at := strings.IndexAny(text, "kKmMgG"); at >= 0 && at == len(text)-1 {
		number, unit = text[:at], map[byte]float64{'k': 1e3, 'K': 1 << 10, 'm': 1e6, 'M': 1 << 20, 'g': 1e9, 'G': 1 << 30}[text[at]]
	}
	size, err := strconv.ParseFloat(number, 64)
	if size *= unit; err != nil || !(size >= 1 && size <= largestBlock) {
		return 0, fmt.Errorf("--block %q is not a size from 1 to 1G, such as 500k or 10M", text)
	}
	return int(size), nil
}

func (p *Pipe) separator() []byte { return append(bytes.Clone(p.End), p.Start...) }

// cutFile ends each block at the first record's end past its size.
func (p *parser) cutFile(typed string) error {
	pipe, path := p.Pipe, p.folder.path(typed)
	pipe.File, pipe.Stamp = []byte(path), outputs.Stat(path)
	if !isRegular(path) {
		return fmt.Errorf("--pipepart needs a file, and %q is none; use --pipe for a stream", typed)
	}
	pipe.Stamp.Settle()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	size := pipe.Stamp.Size
	if pipe.HasHeader {
		if pipe.Header, err = findEnd(file, 0, size, []byte("\n"), 1); err != nil {
			return err
		}
	}
	p.Sources = []Source{{}}
	var to int64
	for from := pipe.Header; from < size; from = to {
		if to, err = findEnd(file, from+int64(pipe.Size), size, pipe.separator(), len(pipe.End)); err != nil {
			return err
		}
		p.Sources[0].Values = p.Sources[0].Values.with(fmt.Sprintf("%d-%d", from, to))
	}
	return nil
}

// findEnd returns the place so many bytes into the first separator from an offset on, or else the file's size.
func findEnd(file io.ReaderAt, from, size int64, separator []byte, into int) (int64, error) {
	const step = 4 << 10
	for buffer := make([]byte, step+len(separator)); from < size; from += step {
		n, err := file.ReadAt(buffer, from)
		if at := bytes.Index(buffer[:n], separator); at >= 0 {
			return from + int64(at+into), nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	return size, nil
}

// split is the bufio.SplitFunc for a stream's blocks.
func (p *Pipe) split() bufio.SplitFunc {
	separator := p.separator()
	// searched is how far the data has been searched, and found how many records that held.
	searched, found := 0, 0
	return func(data []byte, atEOF bool) (end int, block []byte, err error) {
		if p.Records == 0 && len(data) >= p.Size {
			if end = p.Size; len(separator) > 0 {
				end = 0
				if at := bytes.LastIndex(data[:p.Size], separator); at >= 0 {
					end = at + len(p.End)
				}
			}
		}
		for end == 0 && (p.Records > 0 || len(data) >= p.Size) {
			at := bytes.Index(data[searched:], separator)
			if at < 0 {
				searched = max(searched, len(data)-len(separator)+1)
				break
			}
			if at += searched; at+len(p.End) > 0 {
				found++
			}
			if searched = at + len(separator); found >= max(p.Records, 1) {
				end = at + len(p.End)
			}
		}
		if end == 0 && atEOF {
			end = len(data)
		}
		if end == 0 {
			return 0, nil, nil
		}
		searched, found = 0, 0
		return end, data[:end], nil
	}
}

// Blocks spools a stream's blocks, and yields the value for each. With paced, it waits while many are unread.
func (p *Pipe) Blocks(ctx context.Context, r io.Reader, paced bool) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var header []byte
		if p.HasHeader {
			lines := bufio.NewReader(r)
			header, _ = lines.ReadBytes('\n') // The scanner meets any error again.
			r = lines
		}
		blocks := bufio.NewScanner(r)
		blocks.Buffer(make([]byte, 64<<10), 2*largestBlock-1)
		blocks.Split(p.split())
		var waiting []int // The sizes of the newest blocks, from the oldest that may be unread.
		for number, total := 1, 0; blocks.Scan(); number++ {
			for paced && (len(waiting) >= mostSpooled || total > mostSpooledBytes && len(waiting) > 1) {
				if !outputs.Lstat(p.spooled(strconv.Itoa(number - len(waiting)))).Exists() {
					total, waiting = total-waiting[0], waiting[1:]
				} else if !wake.Sleep(ctx, 10*time.Millisecond) {
					return
				}
			}
			block := blocks.Bytes()
			if header != nil {
				block = append(bytes.Clone(header), block...)
			}
			if paced {
				total, waiting = total+len(block), append(waiting, len(block))
			}
			value := strconv.Itoa(number)
			if err := os.WriteFile(p.spooled(value), block, 0o600); !yield(value, err) || err != nil {
				return
			}
		}
		if err := blocks.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield("", errors.New("a block is over 2 GiB; check --recend, or lower -N"))
		} else if err != nil {
			yield("", err)
		}
	}
}

func (p *Pipe) spooled(value string) string {
	return filepath.Join(string(p.Spool), filepath.Base(value))
}

// Remove deletes the blocks that still wait. It takes a nil Pipe.
func (p *Pipe) Remove() error {
	if p == nil || !strings.HasPrefix(filepath.Base(string(p.Spool)), spoolPrefix) {
		return nil
	}
	return os.RemoveAll(string(p.Spool))
}

// release frees the block of a task that has ended.
func (p *Pipe) release(value string) {
	if p != nil && len(p.Spool) > 0 {
		_ = os.Remove(p.spooled(value)) // After a restart it is gone already.
	}
}

// open returns a task's block. The file is the caller's to close.
func (p *Pipe) open(value string) (io.Reader, *os.File, error) {
	if len(p.File) == 0 {
		file, err := os.Open(p.spooled(value))
		return io.MultiReader(file), file, err // A task must get a pipe, not the file: wc, for one, prints otherwise.
	}
	var from, to int64
	if _, err := fmt.Sscanf(value, "%d-%d", &from, &to); err != nil {
		return nil, nil, err
	}
	if outputs.Stat(string(p.File)) != p.Stamp {
		return nil, nil, fmt.Errorf("%s changed while the job ran; run it again", p.File)
	}
	file, err := os.Open(string(p.File))
	return io.MultiReader(io.NewSectionReader(file, 0, p.Header), io.NewSectionReader(file, from, to-from)), file, err
}

// attach makes a block the gridlet's standard input.
func (p *Pipe) attach(value string, piece *gridlet.Gridlet) {
	if p == nil {
		return
	}
	piece.Command.Stdin = stdinName
	piece.Inputs = append(piece.Inputs, gridlet.Input{Name: stdinName, Mode: 0o600, Streamed: true, Write: func(w io.Writer) error {
		block, file, err := p.open(value)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, block)
		return err
	}})
}
