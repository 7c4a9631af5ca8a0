package gridlet

import (
	"context"
	"io"
)

// Echo takes a copy of what a run in place prints, as it does. Its writers never fail or wait.
type Echo struct{ Stdout, Stderr io.Writer }

type echoKey struct{}

// WithEcho gives RunHere somewhere to copy its output.
func WithEcho(ctx context.Context, echo Echo) context.Context {
	return context.WithValue(ctx, echoKey{}, echo)
}

// EchoOf returns writers that discard, unless ctx comes from WithEcho.
func EchoOf(ctx context.Context) Echo {
	if echo, ok := ctx.Value(echoKey{}).(Echo); ok {
		return echo
	}
	return Echo{io.Discard, io.Discard}
}
