//go:build lab

package lab_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"zing/agent/api"
	"zing/agent/network/lab"
	nt "zing/agent/network/networktest"
)

const inputSize = 8 << 20

func TestLANAfterEveryAddressChanges(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hosts := w.lan(2)
	me, donor := w.agent(hosts[0], "never"), w.donor(hosts[1])
	me.admit(donor)
	move := func(network int) {
		for i, host := range hosts {
			host.Readdress(fmt.Sprintf("10.%d.0.%d/24", network, i+11))
		}
		nt.Must(t, w.Err())
	}
	me.stop()
	donor.stop()
	move(2)
	donor.start()
	me.start()
	me.awaitPeer(donor, false)
	me.submit(newJob(t, inputSize, 2, ""))

	move(3)
	eventually(t, "connection at the new address, with no restart", func() bool {
		peer := ask[[]api.Peer](me, "peers")[0]
		return peer.Online && strings.Contains(peer.Address, "/10.3.0.12/")
	})
	me.submit(newJob(t, inputSize+1, 2, ""))
}

// twoHomes joins two homes through a server. The second one's invite is made behind the first one's NAT.
func twoHomes(w *world, nat lab.NAT) (server, me, donor *agent) {
	first, _ := w.home(nat, 0)
	second, _ := w.home(nat, 0)
	server, me, donor = w.agent(w.server(), "never"), w.agent(first, "never"), w.donor(second)
	server.admit(me)
	me.admit(donor)
	return server, me, donor
}

func TestOrdinaryNATsGoDirect(t *testing.T) {
	t.Parallel()
	server, me, donor := twoHomes(newWorld(t), lab.Ordinary)
	me.awaitPeer(donor, false)
	me.submit(newJob(t, inputSize, 2, ""))
	if sent := server.sent(); sent > inputSize/10 {
		t.Errorf("%d bytes went through the server", sent)
	}
}

func TestSymmetricNATsAreRelayed(t *testing.T) {
	t.Parallel()
	server, me, donor := twoHomes(newWorld(t), lab.Symmetric)
	me.awaitPeer(donor, true)
	me.submit(newJob(t, 8*inputSize, 2, ""))
	if sent := server.sent(); sent < 8*inputSize {
		t.Errorf("only %d bytes went through the server", sent)
	}
	server.stop()
	server.start()
	me.awaitPeer(donor, true)
	me.submit(newJob(t, inputSize, 2, ""))
}

// interrupt cuts the only donor off in the middle of a transfer, until the submitter has given it up.
func interrupt(t *testing.T, asleep bool) {
	w := newWorld(t)
	hosts := w.lan(2)
	me, donor := w.agent(hosts[0].Limit(50e6), "never"), w.donor(hosts[1])
	me.admit(donor)
	const size = 4 * inputSize
	j, ended := newJob(t, size, 2, ""), make(chan error, 1)
	go func() {
		_, err := me.try(j)
		ended <- err
	}()
	eventually(t, "transfer under way", func() bool { return me.sent() > size*2/3 })
	if donor.Lose(100); asleep {
		nt.Must(t, donor.process.Process.Signal(syscall.SIGSTOP))
	}
	eventually(t, "lost connection", func() bool { return !ask[[]api.Peer](me, "peers")[0].Online })
	donor.Lose(0)
	nt.Must(t, w.Err())
	nt.Must(t, donor.process.Process.Signal(syscall.SIGCONT))
	nt.Must(t, <-ended)
	if sent := me.sent(); sent > size*8/5 {
		t.Errorf("sent %d bytes for an input of %d, so the transfer began again", sent, size)
	}
}

func TestPartitionHealsMidJob(t *testing.T) {
	t.Parallel()
	interrupt(t, false)
}

func TestDonorSleepsMidJob(t *testing.T) {
	t.Parallel()
	interrupt(t, true)
}

func TestFivePercentLoss(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	machine, router := w.home(lab.Ordinary, 0)
	router.Lose(5)
	me, donor := w.agent(w.server(), "never"), w.donor(machine)
	me.admit(donor)
	me.submit(newJob(t, inputSize, 4, ""))
}

func TestLongRoundTrip(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	machine, _ := w.home(lab.Ordinary, 50*time.Millisecond)
	me, donor := w.agent(w.server(), "never"), w.donor(machine)
	me.admit(donor)
	me.submit(newJob(t, inputSize, 4, ""))
}

func TestNoSocketOutsideACircle(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	me := w.agent(w.lan(1)[0], "never")
	sockets := func() string {
		list, err := output(me.Command("ss", "--no-header", "--tcp", "--udp", "--listening"))
		nt.Must(t, err)
		return list
	}
	if list := sockets(); list != "" {
		t.Errorf("before a circle:\n%s", list)
	}
	if me.run("invite"); sockets() == "" {
		t.Error("no socket after an invite")
	}
	me.run("circle", "leave")
	eventually(t, "quiet after leaving", func() bool { return sockets() == "" })
}
