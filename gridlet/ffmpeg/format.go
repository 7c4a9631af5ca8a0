package ffmpeg

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors/expression"
)

// format is a container that can be cut.
type format struct {
	// signature matches a file's first bytes, in hexadecimal.
	signature expression.Regex
	// demuxArgs and cutArgs come before the input of ffprobe and of the ffmpeg that cuts it.
	demuxArgs, cutArgs []string
	// muxArgs say how a cut is written, where that doesn't depend on the file.
	muxArgs []string
	// bitstreamFilters are what a copied stream of each codec needs, to be as its encoder would have written it here.
	bitstreamFilters map[string]string
	// playable means that a file can be played while it is being written.
	playable bool
}

var (
	// Only some packets of MPEG's streams have a PTS, and genpts works out the rest.
	genPTS       = []string{"-fflags", "+genpts"}
	transportMux = []string{"-mpegts_copyts", "1", "-f", "mpegts"}

	// A movie starts with ftyp, moov, mdat, wide, free or skip.
	formatMOV      = &format{signature: `^.{8}(66747970|6d6f6f76|6d646174|77696465|66726565|736b6970)`}
	formatMatroska = &format{signature: `^1a45dfa3`, muxArgs: []string{"-f", "matroska"}, playable: true}
	formatAVI      = &format{
		signature:        `^52494646.{8}41564920`,
		bitstreamFilters: map[string]string{"h264": "h264_mp4toannexb", "hevc": "hevc_mp4toannexb", "mpeg4": "dump_extra"},
	}
	formatFLV = &format{signature: `^464c5601`, playable: true}
	// ASF is only written.
	formatASF = &format{}
	// Neither of these is one file.
	formatImages = &format{}
	formatHLS    = &format{}
	formatPS     = &format{signature: `^000001ba`, demuxArgs: genPTS, cutArgs: genPTS, muxArgs: transportMux}
	// There is a sync byte every 188 or 192 bytes, and a recording may begin in the middle of a packet.
	// ffprobe doesn't recognise a file of a few packets by itself.
	formatTS = &format{
		signature: `^(..){0,191}47(.{374}|.{382})47`, demuxArgs: slices.Concat([]string{"-f", "mpegts"}, genPTS), cutArgs: genPTS, muxArgs: transportMux,
		bitstreamFilters: map[string]string{"mpeg4": "dump_extra"}, playable: true,
	}
)

// muxers are those that write a copied stream as they write an encoded one.
var muxers = map[string]struct {
	// format is nil for one whose files aren't probed.
	format *format
	// variable means that it gets a variable frame rate by default, and cuttable that this is so for a source that is cut too.
	variable, cuttable bool
	// endings choose one that isn't cuttable, which is so known before any trial.
	endings []string
}{
	"mp4": {formatMOV, false, true, nil}, "mov": {formatMOV, false, true, nil}, "ipod": {formatMOV, false, true, nil}, "3gp": {formatMOV, false, true, nil},
	"matroska": {formatMatroska, true, true, nil}, "webm": {formatMatroska, true, true, nil}, "avi": {formatAVI, true, true, nil},
	"mpegts": {formatTS, true, true, nil}, "flv": {formatFLV, true, true, nil}, "hls": {nil, false, true, nil}, "image2": {nil, false, true, nil},
	"3g2": {formatMOV, false, true, nil}, "f4v": {formatMOV, false, true, nil}, "asf": {formatASF, false, true, nil},
	"segment": {}, "stream_segment": {}, "dash": {endings: []string{".mpd"}}, "mxf": {endings: []string{".mxf"}},
	"ogg": {endings: []string{".ogg"}}, "ogv": {endings: []string{".ogv"}}, "ivf": {endings: []string{".ivf"}},
	"h264": {endings: []string{".264", ".h264"}}, "hevc": {endings: []string{".265", ".h265", ".hevc"}},
}

// isServedOnly goes by an output's name.
func isServedOnly(name string) bool {
	for _, muxer := range muxers {
		if slices.Contains(muxer.endings, strings.ToLower(filepath.Ext(name))) {
			return true
		}
	}
	return false
}

// formatOf goes by a file's content, since a video's name says little.
func formatOf(path string) (*format, error) {
	const signatureSize = 512
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("can't be read: %w", err)
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, signatureSize))
	if err != nil {
		return nil, fmt.Errorf("can't be read: %w", err)
	}
	for _, f := range []*format{formatMOV, formatMatroska, formatAVI, formatFLV, formatPS, formatTS} {
		if matches(f.signature, hex.EncodeToString(start)) {
			return f, nil
		}
	}
	return nil, errors.New("is in none of the formats that split (MP4, MOV, Matroska, WebM, AVI, FLV, MPEG-PS and MPEG-TS)")
}

func outputFormat(t *trial, c *command) (*format, error) {
	switch {
	case t.muxer == "hls" && c.output.written.playlist:
		return formatHLS, nil
	case t.muxer == "image2" && isPattern(c.output.typed):
		return formatImages, nil
	case muxers[t.muxer].format == nil:
		return nil, fmt.Errorf("the format of %s is not known to be safe in pieces", c.output.typed)
	}
	return muxers[t.muxer].format, nil
}

// probeArgs list a file's streams and their packets.
func (f *format) probeArgs() []string {
	return slices.Concat(f.demuxArgs, []string{
		"-show_streams", "-show_entries", "packet=codec_type,stream_index,pts,dts,duration,pos,size,flags:format=nb_streams,start_time:format_tags=major_brand",
	})
}
