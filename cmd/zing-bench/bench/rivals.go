package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// serve starts a daemon in a machine's namespace, until the row ends.
func (p *pool) serve(m *machine, env []string, argv ...string) (*exec.Cmd, error) {
	server := m.command(argv...)
	server.Env, server.SysProcAttr = append(server.Environ(), env...), &syscall.SysProcAttr{Setpgid: true}
	if err := server.Start(); err != nil {
		return nil, err
	}
	p.later(func() error {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL) // It may have ended by itself.
		_ = server.Wait()
		return nil
	})
	return server, nil
}

// publicFolder is one that the daemons can use once they have become nobody.
func (p *pool) publicFolder() (string, error) {
	dir, err := os.MkdirTemp("", "zb")
	if err != nil {
		return "", err
	}
	p.later(func() error { return os.RemoveAll(dir) })
	return dir, os.Chmod(dir, 0o777)
}

// awaitRemote returns once a rival's compiles reach a donor. Its log must then hold the text.
func (p *pool) awaitRemote(c compiler, debug, text string) error {
	return p.until("remote compile by "+c.name, func() error {
		_, err := p.shell(`echo 'int x;' > probe.c; $RUN gcc -c probe.c > probe.log 2>&1 || true; rm -f probe.o; grep -qi "$TEXT" probe.log || { cat probe.log; false; }`,
			append([]string{debug, "TEXT=" + text}, c.env...)...)
		return err
	})
}

func (p *pool) startDistcc() (compiler, error) {
	dir, err := p.publicFolder()
	hosts := ""
	for _, m := range p.donors {
		if hosts += m.address + "/2 "; err == nil {
			_, err = p.serve(m, []string{"TMPDIR=" + dir}, p.unpacked("usr/bin/distccd"), "--daemon", "--no-detach", "--log-stderr", "--user", "nobody", "--nice", "0",
				"--jobs", "2", "--enable-tcp-insecure", "--listen", m.address, "--allow", p.me.address)
		}
	}
	c := compiler{name: "distcc", env: []string{"RUN=" + p.unpacked("usr/bin/distcc"), "DISTCC_HOSTS=" + hosts, "DISTCC_DIR=" + dir, "DISTCC_FALLBACK=0", "DISTCC_BACKOFF_PERIOD=0"}}
	if err != nil {
		return c, err
	}
	return c, p.awaitRemote(c, "DISTCC_VERBOSE=1", "compile probe.c on .* completed ok")
}

func (p *pool) startIcecream() (c compiler, err error) {
	dir, err := p.publicFolder()
	if err != nil {
		return c, err
	}
	_, err = p.shell(`cd "$DIR"; "$CREATE" --gcc "$(command -v gcc)" "$(command -v g++)"; mv *.tar.* compiler.tar.gz`, "DIR="+dir, "CREATE="+p.unpacked("usr/lib/icecc/icecc-create-env"))
	if err == nil {
		_, err = p.serve(p.donors[0], nil, p.unpacked("usr/sbin/icecc-scheduler"), "--user-uid", "nobody")
	}
	socket := func(m *machine) string { return "ICECC_TEST_SOCKET=" + filepath.Join(dir, m.address+".socket") }
	c = compiler{name: "icecream", env: []string{"RUN=" + p.unpacked("usr/bin/icecc"), "ICECC_VERSION=" + dir + "/compiler.tar.gz", socket(p.me)}}
	for _, m := range p.machines() {
		argv := []string{p.unpacked("usr/sbin/iceccd"), "-u", "nobody", "--nice", "0", "-s", p.donors[0].address, "-N", m.address, "-b", filepath.Join(dir, m.address), "-m", "2"}
		if m == p.me {
			argv = append(argv[:len(argv)-1], "0", "--no-remote")
		}
		var daemon *exec.Cmd
		if err == nil {
			daemon, err = p.serve(m, []string{socket(m)}, argv...)
		}
		if m == p.me {
			c.daemons = append(c.daemons, daemon)
		}
	}
	// Each donor installs the compiler with its first file, which the timed build should not pay for.
	for _, m := range p.donors {
		if one := c; err == nil {
			one.env = append([]string{"ICECC_PREFERRED_HOST=" + m.address}, c.env...)
			err = p.awaitRemote(one, "ICECC_DEBUG=debug", "Have to use host "+m.address)
		}
	}
	return c, err
}
