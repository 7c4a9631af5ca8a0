package bench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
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
	argv []string
}

func (p *pool) startSSH() (*gnuParallel, error) {
	dir := filepath.Join(p.dir, "ssh")
	sshd, err := exec.LookPath("/usr/sbin/sshd")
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
	g := &gnuParallel{p, []string{"parallel", "--will-cite", "--plain", "--ssh", strings.Join(ssh, " "), "--workdir", dir + "/home"}}
	for _, m := range p.donors {
		for _, server := range []*exec.Cmd{
			m.command(sshd, "-D", "-e", "-f", dir+"/server", "-o", "ListenAddress="+m.address),
			p.me.command(append(ssh, "-M", "-N", m.address)...),
		} {
			if err := server.Start(); err != nil {
				return nil, err
			}
			p.later(func() error { stop(server); return nil })
		}
		g.argv = append(g.argv, "-S", fmt.Sprintf("%d/%s", m.slots, m.address))
	}
	for _, m := range p.donors {
		err := p.until("ssh connection", func() error {
			_, err := p.timed(p.me.command(append(ssh, "-O", "check", m.address)...), dir)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *gnuParallel) run(dir string, args ...string) (outcome, error) {
	return g.timed(g.me.command(slices.Concat(g.argv, args)...), dir)
}
