package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	sshd = "/usr/sbin/sshd"
	// HOME is an empty folder, so that no shell profile slows a task down.
	serverConfig = `HostKey %[1]s/key
AuthorizedKeysFile %[1]s/key.pub
SetEnv HOME=%[1]s/home
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
MaxSessions 100
`
	clientConfig = `IdentityFile %[1]s/key
IdentitiesOnly yes
UserKnownHostsFile %[1]s/known
ControlPath %[1]s/%%h
BatchMode yes
ConnectionAttempts 10
`
)

// gnuParallel is GNU parallel on the submitter, with a multiplexed ssh connection to each donor.
type gnuParallel struct {
	*pool
	keys      string
	argv, ssh []string
}

func (p *pool) startSSH() (*gnuParallel, error) {
	dir := filepath.Join(p.dir, "ssh")
	_, err := exec.LookPath(sshd)
	if err = errors.Join(err, os.MkdirAll(dir+"/home", 0o700), os.MkdirAll("/run/sshd", 0o755)); err != nil {
		return nil, fmt.Errorf("%w; install openssh-server and rsync", err)
	}
	if _, err := p.timed(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"), dir); err != nil {
		return nil, err
	}
	key, err := os.ReadFile(dir + "/key.pub")
	err = errors.Join(err,
		// The donors share one disk here, and each would remove the other's folder whenever it is empty.
		os.WriteFile(dir+"/home/keep", nil, 0o600),
		os.WriteFile(dir+"/known", append([]byte("* "), key...), 0o600),
		os.WriteFile(dir+"/server", fmt.Appendf(nil, serverConfig, dir), 0o600),
		os.WriteFile(dir+"/client", fmt.Appendf(nil, clientConfig, dir), 0o600))
	if err != nil {
		return nil, err
	}
	ssh := []string{"ssh", "-F", dir + "/client"}
	g := &gnuParallel{p, dir, []string{"parallel", "--will-cite", "--plain", "--ssh", strings.Join(ssh, " "), "--workdir", dir + "/home"}, ssh}
	for _, m := range p.donors {
		if err := g.connect(m); err != nil {
			return nil, err
		}
		g.argv = append(g.argv, "-S", fmt.Sprintf("%d/%s", m.slots, m.address))
	}
	return g, nil
}

// connect starts a donor's server, in a PID namespace so that its tasks die with it, and opens the connection.
func (g *gnuParallel) connect(m *machine) error {
	server := m.command("unshare", "--pid", "--kill-child", sshd, "-D", "-e", "-f", g.keys+"/server", "-o", "ListenAddress="+m.address)
	if err := server.Start(); err != nil {
		return err
	}
	m.sshd = server
	g.later(func() error { return kill(server) })
	err := g.until("ssh server", func() error { return g.sshRun("-o", "ConnectionAttempts=1", m.address, "true") })
	master := g.me.command(slices.Concat(g.ssh, []string{"-M", "-N", m.address})...)
	if err = cmp.Or(err, master.Start()); master.Process != nil {
		g.later(func() error { stop(master); return nil })
	}
	if err != nil {
		return err
	}
	return g.until("ssh connection", func() error { return g.sshRun("-O", "check", m.address) })
}

func (g *gnuParallel) sshRun(args ...string) error {
	_, err := g.timed(g.me.command(slices.Concat(g.ssh, args)...), g.keys)
	return err
}

func (g *gnuParallel) run(dir string, args ...string) (outcome, error) {
	return g.timed(g.me.command(slices.Concat(g.argv, args)...), dir)
}
