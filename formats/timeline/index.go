package timeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
)

// MaxFrames bounds the packets of an index and the frames of a Clip: 9 hours at 60 frames a second.
const MaxFrames = 2_000_000

// Untimed is the time of a packet that has none.
const Untimed = math.MinInt64

var errTooLong = fmt.Errorf("it has more than %d frames", MaxFrames)

// Packet is one coded frame, with times in its stream's ticks.
type Packet struct {
	Shown, Decoded int64
	// Offset is where it lies in the file, or 0 if the index doesn't say.
	Offset       int64
	Length, Size int32
	// Key means that decoding can start here.
	Key bool
	// Hidden means that it is decoded only for the sake of other frames.
	Hidden bool
}

// Index is what an index command says of a file.
type Index struct {
	// Packets holds each stream's packets in the order of decoding.
	Packets map[int][]Packet
	// Facts is all else that the command printed, for a descriptor's expressions.
	Facts map[string]any
}

// ReadIndex reads a JSON object, and never holds the text of its "packets" list in memory.
func ReadIndex(r io.Reader) (*Index, error) {
	index := &Index{Packets: map[int][]Packet{}, Facts: map[string]any{}}
	decoder := json.NewDecoder(r)
	if err := expect(decoder, '{'); err != nil {
		return nil, err
	}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		if key, _ := token.(string); key == "packets" {
			err = index.readPackets(decoder)
		} else {
			var fact any
			err = decoder.Decode(&fact)
			index.Facts[key] = fact
		}
		if err != nil {
			return nil, err
		}
	}
	return index, expect(decoder, '}')
}

func (x *Index) readPackets(decoder *json.Decoder) error {
	if err := expect(decoder, '['); err != nil {
		return err
	}
	for count := 0; decoder.More(); count++ {
		if count == MaxFrames {
			return errTooLong
		}
		entry := struct {
			Stream   int    `json:"stream_index"`
			Shown    int64  `json:"pts"`
			Decoded  int64  `json:"dts"`
			Duration int64  `json:"duration"`
			Offset   int64  `json:"pos,string"`
			Size     int32  `json:"size,string"`
			Flags    string `json:"flags"`
		}{Shown: Untimed, Decoded: Untimed}
		if err := decoder.Decode(&entry); err != nil {
			return err
		}
		x.Packets[entry.Stream] = append(x.Packets[entry.Stream], Packet{
			Shown: entry.Shown, Decoded: entry.Decoded, Offset: entry.Offset,
			Length: int32(min(max(entry.Duration, 0), math.MaxInt32)), Size: entry.Size,
			Key: strings.Contains(entry.Flags, "K"), Hidden: strings.Contains(entry.Flags, "D"),
		})
	}
	return expect(decoder, ']')
}

func expect(decoder *json.Decoder, want json.Delim) error {
	token, err := decoder.Token()
	if err == nil && token != want {
		return errors.New("the index is not a JSON object with a list of packets")
	}
	return err
}
