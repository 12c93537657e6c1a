#include "textflag.h"

#define SYS_clock_gettime 228

TEXT ·replaceClockGettime(SB), NOSPLIT, $0-0
	LEAQ ·getSkewedTime(SB), AX
	MOVQ AX, runtime·vdsoClockgettimeSym(SB)
	RET

// getSkewedTime has the C calling convention of clock_gettime: the clock id is in DI, and the timespec pointer in SI.
TEXT ·getSkewedTime(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ $SYS_clock_gettime, AX
	SYSCALL
	TESTL DI, DI // CLOCK_REALTIME is 0
	JNE  done
	MOVQ ·skewSeconds(SB), CX
	ADDQ CX, 0(SI)

done:
	RET
