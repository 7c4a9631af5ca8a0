package ffmpeg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
)

// probeOutput probes a file that the trial or the join wrote, and finds its video.
func (t *transcode) probeOutput(ctx context.Context, path string) (*av.Probe, av.StreamInfo, error) {
	// A link that the command left would lead the probe out of its sandbox.
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil, av.StreamInfo{}, errors.New("the command wrote no file")
	}
	probe, err := t.target.probe(ctx, t.tools, gridlet.Shared{Name: t.command.output.Name, Path: path})
	if err != nil {
		return nil, av.StreamInfo{}, err
	}
	if len(probe.Streams) == 0 {
		return nil, av.StreamInfo{}, errors.New("the command wrote no video")
	}
	return probe, probe.Streams[0], nil
}

// checkOutput demands every frame at its time, in a stream like the sample.
func (t *transcode) checkOutput(ctx context.Context, path string, sample av.StreamInfo) error {
	probe, video, err := t.probeOutput(ctx, path)
	if err != nil {
		return err
	}
	want := properties(sample)
	for i, got := range properties(video) {
		if got != want[i] {
			return fmt.Errorf("its %s is %s, not %s", got.name, got.value, want[i].value)
		}
	}
	if t.firstPass != nil {
		if err := t.firstPass.checkSize(probe.Packets[video.Index]); err != nil {
			return err
		}
	}
	timeBase, err := av.ParseRational(video.TimeBase)
	if err != nil {
		return err
	}
	return t.grid.CheckOutput(probe.Packets[video.Index], timeBase)
}

type property struct{ name, value string }

func properties(s av.StreamInfo) []property {
	var sideData []string
	for _, entry := range s.SideData {
		// The buffer's figures follow the bitrate.
		if text, err := json.Marshal(entry); err == nil && string(entry["side_data_type"]) != `"CPB properties"` {
			sideData = append(sideData, string(text))
		}
	}
	slices.Sort(sideData)
	return []property{
		{"codec", s.Codec}, {"size", fmt.Sprintf("%dx%d", s.Width, s.Height)}, {"pixel format", s.PixelFormat}, {"sample aspect ratio", s.SAR},
		{"colour", fmt.Sprint([]string{s.ColorRange, s.ColorSpace, s.ColorTransfer, s.ColorPrimaries})},
		{"disposition", fmt.Sprint(s.Disposition)}, {"side data", fmt.Sprint(sideData)},
	}
}
