package container

import (
	"encoding/binary"
	"slices"
)

// The further elements of a file of frames.
const (
	idDocType     = 0x4282
	idTrackNumber = 0xD7
	idTrackType   = 0x83
	idPixelWidth  = 0xB0
	idPixelHeight = 0xBA
)

func appendElement(to []byte, id uint32, content []byte) []byte {
	return append(appendHead(to, id, int64(len(content))), content...)
}

// FramesHeader begins a Matroska stream of keyframes in a codec that has a four-character tag. FrameHead precedes each.
func FramesHeader(tag, headers []byte, width, height int) []byte {
	const bitmapInfoSize, planes, bitsPerPixel = 40, 1, 24
	var bitmapInfo []byte
	for _, field := range []int{bitmapInfoSize + len(headers), width, height, planes | bitsPerPixel<<16} {
		bitmapInfo = binary.LittleEndian.AppendUint32(bitmapInfo, uint32(field))
	}
	track := appendNumber(appendNumber(nil, idTrackNumber, 1), idTrackType, 1)
	track = appendElement(track, idCodec, []byte("V_MS/VFW/FOURCC"))
	track = appendElement(track, idCodecHeaders, slices.Concat(bitmapInfo, tag, make([]byte, 20), headers))
	track = appendElement(track, idVideo, appendNumber(appendNumber(nil, idPixelWidth, int64(width)), idPixelHeight, int64(height)))
	out := appendHead(appendElement(nil, idHeader, appendElement(nil, idDocType, []byte("matroska"))), idSegment, unknownSize)
	out = appendElement(out, idInfo, appendNumber(nil, idTimeScale, 1e6))
	return appendElement(out, idTracks, appendElement(nil, idTrack, track))
}

// FrameHead precedes the nth frame, which has so many bytes. Its time only keeps the order.
func FrameHead(n int, size int64) []byte {
	const milliseconds = 40
	block := []byte{0x81, 0, 0, 0x80}
	start := append(appendHead(appendNumber(nil, idTime, int64(n)*milliseconds), idSimpleBlock, int64(len(block))+size), block...)
	return append(appendHead(nil, idCluster, int64(len(start))+size), start...)
}
