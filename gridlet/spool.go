package gridlet

import (
	"cmp"
	"hash/crc32"
	"os"
	"path/filepath"
)

// inlineLimit is the longest stream that stays in memory.
const inlineLimit = 8 << 10

// SumTable is the checksum that results are stored with.
func SumTable() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) }

// Spool captures a stream: in memory while it is short, and in the file at Path after that.
type Spool struct {
	Path   string
	output Output
	file   *os.File
	err    error
}

// Write's errors come back from Close too, as whatever copies a command's output may drop them.
func (s *Spool) Write(p []byte) (n int, err error) {
	defer func() { s.err = cmp.Or(s.err, err) }()
	if len(p) == 0 {
		return 0, nil
	}
	s.output.Size += int64(len(p))
	s.output.Sum = crc32.Update(s.output.Sum, SumTable(), p)
	if s.output.Size <= inlineLimit {
		s.output.Inline = append(s.output.Inline, p...)
		return len(p), nil
	}
	if s.file == nil {
		if err := s.spill(); err != nil {
			return 0, err
		}
	}
	return s.file.Write(p)
}

func (s *Spool) spill() (err error) {
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o700); err != nil {
		return err
	}
	if s.file, err = os.OpenFile(s.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	_, err = s.file.Write(s.output.Inline)
	s.output.Inline, s.output.Path = nil, s.Path
	return err
}

// Close returns what was captured.
func (s *Spool) Close() (Output, error) {
	if s.file == nil {
		return s.output, s.err
	}
	file := s.file
	s.file = nil
	return s.output, cmp.Or(s.err, file.Close())
}
