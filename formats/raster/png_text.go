package raster

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"errors"
	"io"
)

// maxKeyword is PNG's limit on the name of a text.
const maxKeyword = 79

// ReplaceText copies a file. If that is a PNG, those of the texts that it has get new values.
func ReplaceText(w io.Writer, source io.Reader, texts map[string]string) error {
	r := bufio.NewReader(source)
	name, size := "", int64(len(pngSignature))
	if signature, _ := r.Peek(len(pngSignature)); string(signature) != pngSignature {
		name, size = "IEND", 0
	}
	for {
		if _, err := io.CopyN(w, r, size); err != nil {
			return err
		}
		if name == "IEND" {
			_, err := io.Copy(w, r)
			return err
		}
		start, _ := r.Peek(chunkFrame + maxKeyword) // The last chunks are shorter.
		var err error
		if name, size, err = readChunkStart(bytes.NewReader(start)); err != nil {
			return err
		}
		size += chunkFrame
		keyword, _, _ := bytes.Cut(start[8:], []byte{0})
		if value, wanted := texts[string(keyword)]; wanted && (name == "tEXt" || name == "zTXt") {
			err = writeText(w, name, string(keyword), value)
			_, errSkip := io.CopyN(io.Discard, r, size)
			if size = 0; err != nil || errSkip != nil {
				return errors.Join(err, errSkip)
			}
		}
	}
}

func writeText(w io.Writer, name, keyword, value string) error {
	data := bytes.NewBufferString(keyword + "\x00")
	if name == "tEXt" {
		data.WriteString(value)
	} else {
		data.WriteByte(0) // The only method of compression.
		packed := zlib.NewWriter(data)
		if _, err := io.WriteString(packed, value); errors.Join(err, packed.Close()) != nil {
			return err
		}
	}
	_, err := w.Write(appendChunk(nil, name, data.Bytes()))
	return err
}
