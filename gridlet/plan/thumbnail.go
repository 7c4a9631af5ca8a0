package plan

import (
	"cmp"

	"zing/descriptors"
	"zing/formats/thumbnail"
)

// Thumbnail is a small PNG of the image that is being merged, or empty if the outputs are no images.
func (j *job) Thumbnail() []byte { return j.thumbnail.PNG() }

// addToThumbnail notes a piece that is a strip of an image, or a whole output.
func (j *job) addToThumbnail(t *target, file resultFile) {
	units := float64(t.span.Len())
	part := thumbnail.Part{Image: t.typed, Path: file.path, Top: float64(file.span.From) / units, Bottom: float64(file.span.To) / units}
	switch merge := t.output.Merge; {
	case merge != nil && merge.Rule == descriptors.MergeStitch:
		// Check has evaluated both already.
		part.Skip, _ = cmp.Or(merge.Skip, "0").Int(file.scope)
		part.Rows, _ = cmp.Or(merge.Rows, "0").Int(file.scope)
	case file.span.Len() != t.span.Len():
		return
	}
	j.thumbnail.Add(part)
}
