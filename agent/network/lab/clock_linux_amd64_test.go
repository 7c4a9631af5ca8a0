//go:build lab

package lab_test

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"zing/agent/api"
	"zing/agent/network/lab"
	nt "zing/agent/network/networktest"
)

// buildSkewable adds testdata/skew to zing. All namespaces share one wall clock, and libfaketime can't reach a static program.
func buildSkewable(t *testing.T) string {
	dir, added := t.TempDir(), map[string]string{}
	for _, name := range []string{"skew.go", "skew.s"} {
		added[filepath.Join("../../../cmd/zing", name)] = filepath.Join("testdata/skew", name)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": added})
	nt.Must(t, err)
	nt.Must(t, os.WriteFile(filepath.Join(dir, "overlay"), overlay, 0o600))
	nt.Must(t, build(filepath.Join(dir, "zing"), "-overlay", filepath.Join(dir, "overlay"), "-ldflags=-checklinkname=0"))
	return filepath.Join(dir, "zing")
}

// setClock puts a machine's clock so far from the truth. The first call restarts its agent.
func (a *agent) setClock(skew time.Duration) {
	path := filepath.Join(a.home, "skew")
	_, unset := os.Stat(path)
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	nt.Must(a.t, err)
	defer file.Close()
	nt.Must(a.t, binary.Write(file, binary.LittleEndian, int64(skew.Seconds())))
	if unset != nil {
		a.stop()
		a.start()
	}
}

func TestWrongClocks(t *testing.T) {
	t.Parallel()
	const year = 365 * 24 * time.Hour
	w := newWorld(t)
	w.program = buildSkewable(t)
	first, router := w.home(lab.Ordinary, 0)
	second, _ := w.home(lab.Ordinary, 0)
	router.Limit(50e6)
	server, me, donor := w.agent(w.server(), "never"), w.agent(first, "never"), w.donor(second)
	me.setClock(3 * year)
	donor.setClock(-25 * year)
	server.admit(me, donor)
	if off := time.Until(ask[api.Invitation](donor, "invite").Expires); off > -24*year {
		t.Fatalf("the donor's clock is only %s off", off)
	}
	me.submit(newJob(t, inputSize, 2, ""))

	// Both clocks jump, past each other, first in a transfer and then while tasks run.
	j, ended, before := newJob(t, 3*inputSize, 4, "sleep 1; sha256sum input"), make(chan error, 1), me.sent()
	go func() {
		_, err := me.try(j)
		ended <- err
	}()
	eventually(t, "transfer under way", func() bool { return me.sent() > before+inputSize/2 })
	me.setClock(-year)
	donor.setClock(year)
	eventually(t, "running task", func() bool { return ask[api.AgentStatus](donor, "status").Donating.Guests > 0 })
	me.setClock(0)
	donor.setClock(0)
	nt.Must(t, <-ended)

	// A removal counts although it bears an earlier date than the admission that it ends.
	me.setClock(-year)
	me.run("circle", "remove", donor.id)
	eventually(t, "removal at the server", func() bool { return len(ask[[]api.Peer](server, "peers")) == 1 })
}
