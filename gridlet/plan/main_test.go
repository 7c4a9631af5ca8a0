package plan_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"zing/agent/sandbox"
	"zing/descriptors"
	"zing/gridlet/plan/difftest"
	"zing/gridlet/vet"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

var (
	shipped = descriptors.NewLibrary("")
	runner  = sandbox.Runner{Env: os.Environ()}
)

func shippedApp(t *testing.T, name string) *descriptors.App {
	t.Helper()
	app, err := shipped.App(name)
	if err != nil {
		t.Fatal(err)
	}
	return app
}

func checkProbe(t *testing.T, app *descriptors.App) {
	first, err := vet.Probe(t.Context(), app, app.Programs[0], runner, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(app.Probe.Steps, func(step descriptors.ProbeStep) bool { return len(step.Answer) > 0 }) {
		return
	}
	// A date in a file of the answer would keep any two machines from sharing a job.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	if again, err := vet.Probe(t.Context(), app, app.Programs[0], runner, t.TempDir()); again != first {
		t.Errorf("the fingerprint went from %s to %s (%v)", first, again, err)
	}
}

func TestShippedAppsPassTheirProbesAndExamples(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs every app")
	}
	for _, source := range shipped.Sources() {
		if source.Kind() != descriptors.KindApp {
			continue
		}
		t.Run(source.Name(), func(t *testing.T) {
			t.Parallel()
			app := shippedApp(t, source.Name())
			if len(app.Probe.Steps) == 0 || len(app.Examples) == 0 {
				t.Fatal("it lacks a probe or examples")
			}
			t.Run("probe", func(t *testing.T) {
				t.Parallel()
				checkProbe(t, app)
			})
			for _, example := range app.Examples {
				t.Run(example.Name, func(t *testing.T) {
					t.Parallel()
					if err := difftest.Run(t.Context(), shipped, app, example, runner, t.TempDir()); err != nil {
						t.Error(err)
					}
				})
			}
		})
	}
}
