package sandbox

import "testing"

func TestSelfTestPassesARealSandbox(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		must(t, selfTest(t.Context(), t.TempDir(), func(config Config) (*Box, error) { return start(t.Context(), config, mode) }))
	})
}
