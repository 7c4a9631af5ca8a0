// Package ptrace keeps the one thread that Linux takes for a tracer.
package ptrace
