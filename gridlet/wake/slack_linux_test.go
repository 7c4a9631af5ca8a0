package wake

import (
	"os/exec"
	"testing"
)

func TestALazyProcessStartsPromptOnes(t *testing.T) {
	undo := Promptly()
	defer undo()
	setSlack(lazySlack)
	defer setSlack(usualSlack)
	childsSlack := func() string {
		printed, _ := exec.Command("cat", "/proc/self/timerslack_ns").Output()
		return string(printed)
	}
	restore := Promptly()
	prompt := childsSlack()
	if restore(); prompt != "50000\n" || childsSlack() != "1000000\n" {
		t.Errorf("a child has %q ns, and then %q", prompt, childsSlack())
	}
}
