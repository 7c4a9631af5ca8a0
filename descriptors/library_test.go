package descriptors

import "testing"

func TestEveryShippedDescriptorLoadsAndIsFound(t *testing.T) {
	library := NewLibrary("")
	for _, source := range library.Sources() {
		if _, err := source.Load(); err != nil {
			t.Error(err)
		}
		if found, err := library.Find(source.Kind(), source.Name()); found != source {
			t.Errorf("the name %s doesn't lead to %s: %v", source.Name(), source.File, err)
		}
	}
}
