package each

import "testing"

func FuzzOptions(f *testing.F) {
	f.Add("soon,fail=20%", "1h30m", "{01..10..3}")
	f.Add("now,success=1", "2.5", "{-3..9223372036854775807}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, halt, timeout, value string) {
		if isSeparator(value) {
			return
		}
		spec, err := Parse([]string{"true", ":::", value}, Options{Dir: dir, Halt: halt, Timeout: timeout})
		if err != nil {
			return
		}
		if count := must(newTasks(spec)).count(); spec.Timeout < 0 || count < 0 || count > mostTasks {
			t.Errorf("it has %d tasks of %v each", count, spec.Timeout)
		}
	})
}
