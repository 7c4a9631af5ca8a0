package execute

import (
	"path"
	"strings"

	"zing/gridlet"
)

// verifyCheckpoints holds the progress that an attempt saves in a view to the same rule as its result.
// The checkpoint itself is left out: saving changes it, and the job follows it.
func (a *attempt) verifyCheckpoints(piece *gridlet.Gridlet) {
	save, files := piece.Save, a.run.config.View
	if save == nil {
		return
	}
	if a.checkpoint = strings.TrimPrefix(piece.Command.Checkpoint, gridlet.RootMark); !path.IsAbs(a.checkpoint) {
		a.checkpoint = path.Join(files.Dir(), a.checkpoint)
	}
	piece.Save = func(progress gridlet.Progress) error {
		if progress.Report == nil {
			return nil
		}
		delete(progress.Report.Seen, a.checkpoint)
		if _, void := files.Verify(a.ticket, *progress.Report, map[string]bool{path.Dir(a.checkpoint): true}); void != nil {
			return nil
		}
		defer files.Invalidate()
		return save(progress)
	}
}
