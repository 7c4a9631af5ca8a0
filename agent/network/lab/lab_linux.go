// Package lab builds networks of machines out of Linux network namespaces, for tests and
// benchmarks. No link leads to the real machine's namespace, so nothing can be routed outside.
// It needs root, iproute2, nftables and util-linux.
package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// Lab owns its hosts and switches. Build it from one goroutine. The first error sticks,
// and later steps do nothing, so check Err once it is built.
type Lab struct {
	// fabric is the namespace that holds the switches.
	fabric  *Host
	devices int
	err     error
	cleanup []func()
}

// Switch joins the hosts plugged into it.
type Switch struct{ bridge string }

// Host is a machine with a network namespace of its own.
type Host struct {
	lab *Lab
	pid int
	// device is the interface last plugged in, and port is its far end on the switch.
	device, port string
}

// New starts an empty lab.
func New() *Lab {
	l := &Lab{}
	l.fabric = l.Host()
	return l
}

// Err returns the first error in building or changing the lab.
func (l *Lab) Err() error { return l.err }

// Close takes the lab down. Each namespace goes once the commands in it have ended.
func (l *Lab) Close() {
	for _, undo := range l.cleanup {
		undo()
	}
	l.cleanup = nil
}

func (l *Lab) newDevice() string {
	l.devices++
	return "lab" + strconv.Itoa(l.devices)
}

// Host adds a machine that has only loopback.
func (l *Lab) Host() *Host {
	h := &Host{lab: l}
	if l.err != nil {
		return h
	}
	// The namespace lasts while cat waits on its pipe, so not even a crash leaves it behind.
	holder := exec.Command("cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	var pipe io.Closer
	if pipe, l.err = holder.StdinPipe(); l.err == nil {
		l.err = holder.Start()
	}
	if l.err != nil {
		l.err = fmt.Errorf("make a network namespace, which needs root: %w", l.err)
		return h
	}
	l.cleanup = append(l.cleanup, func() {
		_ = pipe.Close()
		_ = holder.Wait()
	})
	h.pid = holder.Process.Pid
	h.ip("link set lo up")
	return h
}

// Switch adds a switch.
func (l *Lab) Switch() *Switch {
	s := &Switch{l.newDevice()}
	l.fabric.ip("link add "+s.bridge+" type bridge mcast_snooping 0", "link set "+s.bridge+" up")
	return s
}

// Command prepares a command that runs on the host, with the real machine's files.
func (h *Host) Command(argv ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=" + h.namespace(), "--"}, argv...)...)
}

func (h *Host) namespace() string { return fmt.Sprintf("/proc/%d/ns/net", h.pid) }

func (h *Host) run(input string, argv ...string) {
	if h.lab.err != nil {
		return
	}
	command := h.Command(argv...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		h.lab.err = fmt.Errorf("%s with %q: %w: %s", strings.Join(argv, " "), input, err, output)
	}
}

func (h *Host) ip(commands ...string) { h.run(strings.Join(commands, "\n")+"\n", "ip", "-batch", "-") }

func (h *Host) nft(rules string) { h.run(rules, "nft", "-f", "-") }

// Plug connects the host to a switch, with an address such as "10.1.0.2/24".
func (h *Host) Plug(s *Switch, address string) *Host {
	h.device, h.port = h.lab.newDevice(), h.lab.newDevice()
	h.lab.fabric.ip(fmt.Sprintf("link add %s type veth peer name %s netns %d", h.port, h.device, h.pid))
	return h.bringUp(s, address)
}

func (h *Host) bringUp(s *Switch, address string) *Host {
	h.lab.fabric.ip(fmt.Sprintf("link set %s addrgenmode none", h.port), fmt.Sprintf("link set %s master %s up", h.port, s.bridge))
	h.ip("link set "+h.device+" addrgenmode none", "link set "+h.device+" up")
	return h.Readdress(address)
}

// Readdress replaces the address of the host's last link.
func (h *Host) Readdress(address string) *Host {
	h.ip("address flush dev "+h.device, "address add "+address+" dev "+h.device, "route replace 224.0.0.0/4 dev "+h.device)
	return h
}

// Via sets the host's default gateway.
func (h *Host) Via(gateway string) *Host {
	h.ip("route replace default via " + gateway)
	return h
}

// Backbone has the host look for every address on its last link. Hosts with /32
// addresses then reach each other as if across the internet.
func (h *Host) Backbone() *Host {
	h.ip("route replace default dev " + h.device)
	return h
}

// NAT is how a router rewrites what leaves through it.
type NAT string

const (
	// Ordinary keeps a socket's port whichever peer it talks to, so holes can be punched.
	Ordinary NAT = "masquerade"
	// Symmetric picks a new port for each peer, so they can't.
	Symmetric NAT = "masquerade fully-random"
)

// Router makes the host a home router whose last link faces the internet. Nothing gets in unasked.
func (h *Host) Router(nat NAT) *Host {
	h.run("1", "tee", "/proc/sys/net/ipv4/ip_forward")
	h.nft(fmt.Sprintf(`table ip router {
		chain out { type nat hook postrouting priority srcnat; oifname %[1]q %[2]s; }
		chain in { type filter hook input priority filter; iifname %[1]q ct state new drop; }
		chain through { type filter hook forward priority filter; ct status dnat accept; iifname %[1]q ct state new drop; }
	}`, h.device, nat))
	return h
}

// Forward has a router pass one outside port, of "tcp" or "udp", to an address such as "192.168.1.2:80".
func (h *Host) Forward(protocol string, port int, to string) *Host {
	h.nft(fmt.Sprintf(`table ip router {
		chain mapped { type nat hook prerouting priority dstnat; iifname %q %s dport %d dnat to %s; }
	}`, h.device, protocol, port, to))
	return h
}

// Limit holds the host's last link to so many bits a second, each way.
func (h *Host) Limit(rate int64) *Host {
	burst := strconv.FormatInt(max(rate/8/250, 128<<10), 10)
	for on, device := range map[*Host]string{h: h.device, h.lab.fabric: h.port} {
		on.run("", "tc", "qdisc", "replace", "dev", device, "root", "tbf", "rate", fmt.Sprintf("%dbit", rate), "burst", burst, "latency", "20ms")
	}
	return h
}

// Lose drops so many percent of the packets on the host's last link, each way. 100 cuts it and 0 heals it.
func (h *Host) Lose(percent int) *Host {
	// Without this, one drop would take a whole train of segments.
	h.ip("link set " + h.device + " gso_max_segs 1")
	drop := fmt.Sprintf("numgen random mod 100 <= %d drop", percent-1)
	for on, device := range map[*Host]string{h: h.device, h.lab.fabric: h.port} {
		on.nft(fmt.Sprintf("table netdev %[1]s\ndelete table netdev %[1]s\n", device))
		if percent > 0 {
			on.nft(fmt.Sprintf(`table netdev %[1]s { chain loss { type filter hook ingress device %[1]q priority 0; %[2]s; }; }`, device, drop))
		}
	}
	return h
}

// Sent is how many bytes have left by the host's last link.
func (h *Host) Sent() (int64, error) {
	const sentColumn = 8
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/dev", h.pid))
	if err != nil {
		return 0, err
	}
	_, row, _ := strings.Cut(string(table), h.device+":")
	if columns := strings.Fields(row); len(columns) > sentColumn {
		return strconv.ParseInt(columns[sentColumn], 10, 64)
	}
	return 0, errors.New("the host has no link")
}
