// Command squares submits five tasks to the running agent, and follows their events.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"zing/agent/api"
	"zing/agent/home"
	"zing/gridlet/each"
)

func main() {
	at, err := home.Find()
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.Getwd()
	if err != nil {
		log.Fatal(err)
	}
	words := []string{"expr", "{}", "*", "{}", ":::", "{1..5}"}
	tasks, err := each.Parse(words, each.Options{Dir: dir})
	if err != nil {
		log.Fatal(err)
	}
	submission := api.Submission{Argv: words, Each: tasks, Dir: dir, Env: os.Environ(), Umask: 0o022}
	err = api.Submit.Call(context.Background(), api.NewClient(at.Socket()), submission, func(event api.Event) error {
		if job := event.Job; job != nil {
			fmt.Fprintf(os.Stderr, "%s: %d of %d tasks\n", job.State, job.Gridlets, job.Units)
		}
		_, err := os.Stdout.Write(event.Stdout)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
