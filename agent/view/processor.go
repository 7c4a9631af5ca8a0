package view

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/cpu"
)

// Processor is what a program needs of a machine, or what a machine has.
type Processor struct {
	// System is like linux/amd64.
	System string
	// Level is the x86-64 microarchitecture level, from 1 to 4, or 0 if it doesn't matter.
	Level int
}

// ThisProcessor describes this machine.
func ThisProcessor() Processor {
	p, x := Processor{System: runtime.GOOS + "/" + runtime.GOARCH}, cpu.X86
	for _, has := range []bool{
		x.HasSSE2,
		x.HasSSE42 && x.HasSSSE3 && x.HasPOPCNT && x.HasCX16,
		x.HasAVX2 && x.HasFMA && x.HasBMI1 && x.HasBMI2,
		x.HasAVX512F && x.HasAVX512BW && x.HasAVX512CD && x.HasAVX512DQ && x.HasAVX512VL,
	} {
		if !has {
			break
		}
		p.Level++
	}
	return p
}

// Runs says why a machine can't run programs that need another's processor.
func (p Processor) Runs(needs Processor) error {
	switch {
	case p.System != needs.System:
		return fmt.Errorf("it is %s, and the program is for %.40s", p.System, needs.System)
	case p.Level < needs.Level:
		return fmt.Errorf("its processor is x86-64-v%d, and the program may need the instructions of v%d", p.Level, needs.Level)
	}
	return nil
}
