package ffmpeg

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
)

// pieceStore keeps merged pieces by what they were made from. A job that starts again serves its frames anew,
// perhaps in another order or with other noise, and then encodes only those that it doesn't find here.
type pieceStore struct{ dir string }

// pieceKey names some frames of a track, given their checksums, with all that their encoding depends on.
func pieceKey(t *servedTrack, grid *av.Grid, frames gridlet.Span, sums []uint32) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil,
		t.number, t.encoder.name, t.encoder.said(), t.picture, t.sar, grid.TimeBase, frames, grid.PTS[frames.From:frames.To], sums[frames.From:frames.To],
	)))
}

// storedName has what shows the file to be whole, and the level that it was given.
const storedName = "%d %d %f"

// keep links to a result's file. If it can't, the piece is only made again.
func (s pieceStore) keep(key string, piece *encoded, result gridlet.Result) {
	for _, file := range result.Files {
		if dir := filepath.Join(s.dir, key, fmt.Sprintf(storedName, file.Size, file.Sum, piece.level)); s.dir != "" && file.Name == segmentName {
			_ = os.RemoveAll(filepath.Dir(dir))
			_ = os.MkdirAll(dir, 0o700)
			_ = os.Link(filepath.Join(result.Dir, segmentName), filepath.Join(dir, segmentName))
		}
	}
}

// find returns nil unless a piece is kept and whole.
func (s pieceStore) find(key string, frames gridlet.Span) *encoded {
	entries, _ := os.ReadDir(filepath.Join(s.dir, key)) // There is none for most.
	if s.dir == "" || len(entries) != 1 {
		return nil
	}
	piece := newEncoded(frames, gridlet.Result{Dir: filepath.Join(s.dir, key, entries[0].Name())})
	file := gridlet.Output{Path: filepath.Join(piece.dir, segmentName)}
	if _, err := fmt.Sscanf(entries[0].Name(), storedName, &file.Size, &file.Sum, &piece.level); err != nil || !file.Intact() {
		return nil
	}
	piece.size = file.Size
	return piece
}
