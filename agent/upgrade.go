package agent

import "zing/descriptors/repository"

// upgradeDescriptors rewrites the owner's files that are in an older form. All are read in the new form
// either way, so an installed one stays as it is, with the hash that was pinned.
func (a *agent) upgradeDescriptors() {
	for _, source := range a.library.Sources() {
		if !source.HasTimeline() {
			continue
		}
		installed, err := (&repository.Store{Dir: a.home.Repositories()}).Sources()
		if _, pinned := installed[source.Hash()]; err == nil && !pinned {
			err = source.Migrate()
		}
		if err != nil {
			a.log.Warn("a descriptor could not be rewritten", "file", source.File, "error", err)
		}
		if notice := source.Notice(); notice != "" {
			a.log.Warn(notice)
		}
	}
}
