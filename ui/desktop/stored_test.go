package desktop

import (
	"testing"

	"zing/agent/home"
)

func TestPreferencesOfVersion1(t *testing.T) {
	read, err := readPreferences(home.At("testdata/stored/v1"))
	if err != nil || !read.Welcomed || read.Appearance != dark {
		t.Errorf("read %+v, error %v", read, err)
	}
}
