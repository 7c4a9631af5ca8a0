// Command zing-bench measures real agents against the physical limit and against other tools.
package main

import (
	"os"

	"zing/cmd/zing-bench/bench"
)

func main() { os.Exit(bench.Main(os.Args[1:])) }
