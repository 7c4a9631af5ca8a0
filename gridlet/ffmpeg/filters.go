package ffmpeg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"zing/descriptors/expression"
	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/ffmpeg/filtergraph"
)

// stateful matches what an expression may read besides its own frame: frame numbers, the last
// frame's place, stored values, the clock and chance.
const stateful expression.Regex = `\b(?:n|x|y|pos|time|rand\w*|st|ld|pkt_\w+|pict_type|duration)\b`

// speedChange is the expressions of setpts that are known. Its groups are a factor, the times, an operator and another factor.
const speedChange expression.Regex = `(?:(\d*\.?\d+)\*)?(PTS|\(PTS-STARTPTS\)|PTS-STARTPTS$)(?:([*/])(\d*\.?\d+))?`

// filters is the video's filter graph, with what each filter does to time.
type filters struct {
	// graph names files as pieces find them.
	graph filtergraph.Graph
	files []gridlet.Shared
	// names has each file's neutral name, and then its name as typed.
	names []string
	// stages are in the order of the graph. A filter that keeps each frame at its time has none.
	stages []stage
	// slows means that the output may last longer than its source.
	slows bool
}

// stage gives the frames that a filter makes of a clip.
type stage func(*av.Clip) (*av.Clip, error)

// model is what the driver knows of a filter that reads more than its frame.
type model struct {
	// positional names the options that may be given without a key, in order.
	positional []string
	// options matches the keys that are safe, and each "key=value" as a whole.
	options expression.Regex
	// stage returns false if the options don't go together. It may be nil.
	stage func(options map[string]string) (stage, bool)
}

var (
	subtitleModel = &model{
		positional: []string{"filename"},
		options:    `(f|filename|fontsdir|force_style|charenc|si|stream_index|original_size|alpha)=.*`,
	}
	lutModel = &model{positional: []string{"file", "interp"}, options: `(file|interp)=.*`}
)

var modelled = map[string]*model{
	"yadif": deinterlacer("send_frame"), "bwdif": deinterlacer("send_field"),
	"subtitles": subtitleModel, "ass": subtitleModel, "lut1d": lutModel, "lut3d": lutModel,
	"drawtext": {
		options: `(text|font|fontfile|fontsize|fontcolor|[xy]|alpha|enable|box\w*|border\w+|shadow\w+|line_spacing|text_align|fix_bounds)=.*`,
		// Of the text's expansions, only the frame's own time is safe.
		stage: func(o map[string]string) (stage, bool) {
			return nil, !matches(`%\\*\{(?:[^p]|p[^t])|localtime`, o["text"])
		},
	},
	"setpts": {positional: []string{"expr"}, options: "expr=" + speedChange},
	// Without a duration it counts frames.
	"fade": {
		positional: []string{"type"}, options: `(t|type|st|start_time|c|color|alpha)=[\w.#@]+|(d|duration)=[\d.]*[1-9][\d.]*`,
		stage: func(o map[string]string) (stage, bool) { return nil, o["d"]+o["duration"] != "" },
	},
	"fps": {
		positional: []string{"fps"}, options: `fps=(\d+(\.\d{1,3}|/\d+)?|ntsc|pal|film)|round=near`,
		stage: func(o map[string]string) (stage, bool) {
			rate, err := av.ParseRational(cmp.Or(map[string]string{"ntsc": "30000/1001", "pal": "25", "film": "24"}[o["fps"]], o["fps"]))
			return func(c *av.Clip) (*av.Clip, error) { return c.FPS(rate) }, err == nil
		},
	},
}

// deinterlacer models yadif_common.c, which halves the time base and looks at a frame on each side.
func deinterlacer(defaultMode string) *model {
	return &model{
		positional: []string{"mode", "parity", "deint"},
		options:    `mode=([0-3]|send_\w+)|parity=(-1|0|1|tff|bff|auto)|deint=(0|1|all|interlaced)`,
		stage: func(o map[string]string) (stage, bool) {
			byField := matches(`^(1|3|send_field.*)$`, cmp.Or(o["mode"], defaultMode))
			// If only interlaced frames are doubled, no probe tells how many there will be.
			return func(c *av.Clip) (*av.Clip, error) {
				if c = c.Neighbours(1, 1).Subdivide(2); byField {
					return c.Fields()
				}
				return c, nil
			}, !byField || o["deint"] != "1" && o["deint"] != "interlaced"
		},
	}
}

func readFilters(ctx context.Context, c *command, tables *tables, t tools) (_ *filters, err error) {
	f := &filters{}
	if given := c.video().only(keyed(keyFilters)); len(given) > 1 {
		return nil, errors.New("the video has more than one list of filters")
	} else if len(given) == 0 {
		return f, nil
	}
	if f.graph, err = filtergraph.Parse(c.graph().value); err != nil {
		return nil, err
	}
	var unsafe []string
	for filter := range f.graph.Filters() {
		typed := unlabelled(filter)
		safe := slices.Contains(tables.perFrame, filter.Name) && isStateless(filter)
		if m := modelled[filter.Name]; m != nil {
			if safe, err = f.addModelled(ctx, filter, m, t); err != nil {
				return nil, err
			}
		}
		if !safe {
			unsafe = append(unsafe, fmt.Sprintf("%.80q", typed))
		}
	}
	return f, unsafeFilters(unsafe, " in pieces")
}

func unlabelled(f *filtergraph.Filter) filtergraph.Filter {
	return filtergraph.Filter{Name: f.Name, ID: f.ID, Args: f.Args}
}

func isStateless(filter *filtergraph.Filter) bool {
	options := filter.Options()
	// The third option of overlay is eof_action.
	if filter.Name == "overlay" && len(options) > 2 && options[2].Key == "" {
		return false
	}
	return !slices.ContainsFunc(options, func(o filtergraph.Option) bool {
		return matches(stateful, o.Value) || matches(`^(psfile|shortest|eof_action|repeatlast)$`, o.Key)
	})
}

// addModelled notes a filter's stage, and gives its files neutral names.
func (f *filters) addModelled(ctx context.Context, filter *filtergraph.Filter, m *model, t tools) (safe bool, err error) {
	options, values := filter.Options(), map[string]string{}
	for i := range options {
		o := &options[i]
		if o.Key == "" && i < len(m.positional) && (i == 0 || filter.Options()[i-1].Key == "") {
			o.Key = m.positional[i]
		}
		if !matches(("(?s)" + m.options).Whole(), o.Key+"="+o.Value) {
			return false, nil
		}
		switch o.Key {
		case "f", "filename", "file", "fontfile":
			o.Value, err = f.addFile(o.Value, t)
		case "fontsdir":
			o.Value, err = f.addFolder(t.absolute(o.Value))
		case "text", "font", "force_style":
		default:
			if matches(stateful, o.Value) {
				return false, nil
			}
		}
		if values[o.Key] = o.Value; err != nil {
			return false, err
		}
	}
	filter.SetOptions(options)
	if at := slices.IndexFunc(f.files, func(file gridlet.Shared) bool { return file.Name == cmp.Or(values["filename"], values["f"]) }); at >= 0 {
		f.stages = append(f.stages, subtitleStage(ctx, t, f.files[at], values))
	}
	if filter.Name == "setpts" {
		return f.addSpeedChange(filter, values["expr"]), nil
	}
	if m.stage == nil {
		return true, nil
	}
	stage, safe := m.stage(values)
	if stage != nil {
		f.stages = append(f.stages, stage)
	}
	return safe, nil
}

// addSpeedChange also gives a piece's filter the whole video's STARTPTS, once that is known.
func (f *filters) addSpeedChange(filter *filtergraph.Filter, text string) (safe bool) {
	m := groups(speedChange.Whole(), text)
	if m == nil || m[1] != "" && m[2] == "PTS-STARTPTS" {
		return false
	}
	before, errBefore := strconv.ParseFloat(cmp.Or(m[1], "1"), 64)
	after, errAfter := strconv.ParseFloat(cmp.Or(m[4], "1"), 64)
	f.slows = f.slows || before > 1 || after > 1 && m[3] == "*" || after < 1 && m[3] == "/"
	f.stages = append(f.stages, func(c *av.Clip) (*av.Clip, error) {
		var start float64
		if m[2] != "PTS" && c.Len() > 0 {
			start = float64(c.Times[0])
			filter.Args = strings.Replace(filter.Args, "STARTPTS", fmt.Sprintf("(%d)", c.Times[0]), 1)
		}
		return c.SetPTS(func(pts float64) float64 {
			if m[3] == "/" {
				return before * (pts - start) / after
			}
			return before * (pts - start) * after
		})
	})
	return errBefore == nil && errAfter == nil && before*after > 0
}

func (f *filters) addFile(typed string, t tools) (name string, err error) {
	// ffmpeg would take what precedes a colon for a protocol.
	if matches(protocol, typed) || !isRegular(t.absolute(typed)) {
		return "", fmt.Errorf("%s is not a file that can be read", typed)
	}
	name = fmt.Sprintf("side%d%s", len(f.files), plainExtension(typed))
	f.files = append(f.files, gridlet.Shared{Name: name, Path: t.absolute(typed)})
	f.names = append(f.names, name, typed)
	return name, nil
}

// addFolder takes the files that libass would load, which are not the hidden ones.
func (f *filters) addFolder(dir string) (name string, err error) {
	name = fmt.Sprintf("side%d", len(f.files))
	entries, err := os.ReadDir(dir)
	for i, entry := range entries {
		if from := filepath.Join(dir, entry.Name()); isRegular(from) && entry.Name()[0] != '.' {
			base := fmt.Sprintf("%s-%d%s", name, i, plainExtension(from))
			f.files, f.names = append(f.files, gridlet.Shared{Name: path.Join(name, base), Path: from}), append(f.names, base, entry.Name())
		}
	}
	return name, err
}

func plainExtension(name string) string {
	return expression.Regex(`\.[A-Za-z0-9]{1,8}$`).Compiled().FindString(name)
}

// named returns the filters of some kinds, without their labels.
func (f *filters) named(names ...string) (chain filtergraph.Chain) {
	for filter := range f.graph.Filters() {
		if slices.Contains(names, filter.Name) {
			chain = append(chain, unlabelled(filter))
		}
	}
	return chain
}

func (f *filters) has(names ...string) bool { return len(f.named(names...)) > 0 }

func (f *filters) apply(clip *av.Clip) (_ *av.Clip, err error) {
	for _, stage := range f.stages {
		if clip, err = stage(clip); err != nil {
			return nil, err
		}
	}
	return clip, nil
}

// The labels by which a piece's own filters meet the user's. There is an input for each use of the video.
const (
	inputLabel  = "zing_in"
	outputLabel = "zing_out"
)

// embedded is the user's graph, rewired to read and write those labels.
func (f *filters) embedded(t *trial, isComplex bool) (string, error) {
	graph, err := filtergraph.Parse(cmp.Or(f.graph.String(), "null"))
	if err != nil {
		return "", err
	}
	var written, read []string
	for filter := range graph.Filters() {
		written, read = append(written, filter.Outputs...), append(read, filter.Inputs...)
	}
	uses, ends := 0, 0
	for filter := range graph.Filters() {
		for i, label := range filter.Inputs {
			if file, _, _ := strings.Cut(label, ":"); !slices.Contains(written, label) && (!isComplex || file == "0") {
				filter.Inputs[i], uses = fmt.Sprint(inputLabel, uses), uses+1
			}
		}
	}
	if first := &graph[0][0]; uses == 0 && len(first.Inputs) == 0 {
		first.Inputs, uses = []string{inputLabel + "0"}, 1
		if first.Name == "overlay" && len(t.stills) > 0 {
			first.Inputs = append(first.Inputs, string(t.graphInputs[1]))
		}
	}
	for _, chain := range graph {
		last := &chain[len(chain)-1]
		if len(last.Outputs) == 0 || len(last.Outputs) == 1 && !slices.Contains(read, last.Outputs[0]) {
			last.Outputs, ends = []string{outputLabel}, ends+1
		}
	}
	if uses != t.uses || ends != 1 {
		return "", errors.New("the graph of filters splits only if its inputs and its output have labels")
	}
	return graph.String(), nil
}
