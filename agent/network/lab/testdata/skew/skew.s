#include "textflag.h"

// The runtime reads clocks through the kernel's clock_gettime, whose address it keeps in this variable.
TEXT ·divertClock(SB), NOSPLIT, $0
	LEAQ skewedClock<>(SB), AX
	MOVQ AX, runtime·vdsoClockgettimeSym(SB)
	RET

// DI is the clock, of which 0 is the wall clock, and SI points to the result.
TEXT skewedClock<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ  $228, AX // clock_gettime
	SYSCALL
	TESTL DI, DI
	JNE   done
	MOVQ  ·skew(SB), CX
	MOVQ  (CX), CX
	ADDQ  CX, (SI)

done:
	RET
