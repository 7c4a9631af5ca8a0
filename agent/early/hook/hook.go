// Package hook, by being imported, lets a call skip the start of the rest of the program.
package hook

import (
	"os"

	"early.zing/call"
)

func init() {
	call.RenewScript(os.Args)
	if argv, quiet := call.Parse(os.Args); argv != nil {
		defer call.DropShims()() // If the program starts after all, it must still see that it was shimmed.
		if placed := call.Place(call.SocketIn(os.Getenv), call.Request{Argv: argv, Quiet: quiet}); placed != nil {
			placed.Become()
		}
	}
}
