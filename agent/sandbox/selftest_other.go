//go:build !darwin

package sandbox

func systemTrials() []trial { return nil }
