package view

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"zing/agent/wire"
	"zing/gridlet"
)

// tree makes a home with a working folder, and runs a script in that.
func tree(t testing.TB, script string) Config {
	home := t.TempDir()
	config := Config{Dir: home + "/work", Env: []string{"PATH=/usr/bin:/bin", "HOME=" + home}, ViewSpec: gridlet.ViewSpec{Program: "/bin/sh"}, Hide: []string{home + "/work/named/zing"}}
	cmd := exec.Command("/bin/sh", "-ec", "umask 022; mkdir work; cd work; "+script)
	cmd.Dir = home
	if printed, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	return config
}

// mockDonor sends whatever it likes.
type mockDonor struct {
	t      testing.TB
	stream net.Conn
}

func connect(t testing.TB, v *View) mockDonor {
	ours, theirs := net.Pipe()
	go func() { _ = v.server.serve(ours, "donor") }()
	t.Cleanup(func() { theirs.Close() })
	return mockDonor{t, theirs}
}

func (d mockDonor) ask(request Request) Reply {
	d.t.Helper()
	if err := wire.Write(d.stream, request); err != nil {
		d.t.Fatal(err)
	}
	reply, err := wire.Read[Reply](d.stream, MaxReply)
	if err != nil {
		d.t.Fatal(err)
	}
	return reply
}

// read asks for a file's content with its true version, which no donor could guess.
func (d mockDonor) read(grant uint64, name string) string {
	info, _ := os.Stat(name)
	data, _ := Decompress(d.ask(Request{Op: OpRead, Grant: grant, Path: name, Version: versionOf(info)}).Data)
	return strings.TrimSpace(string(data))
}

func TestADonorGetsNothingPrivate(t *testing.T) {
	config := tree(t, `mkdir named named/zing other; echo ok > named/f; mkfifo named/pipe
		for f in diary .env ../.netrc ../beside other/f named/zing/state.db; do echo secret > $f; done
		ln -s ../diary named/file-link; ln -s ../other named/folder-link; ln -s / named/root`)
	config.Words = []string{"named", ".", "..", "/", config.Dir}
	library := NewLibrary(t.TempDir())
	v := library.Open(config)
	other := config
	other.Words = []string{"other"}
	otherJob := library.Open(other)
	grant := otherJob.Grant(gridlet.Naming{Words: []string{"diary"}}).Ticket.Grant
	donor := connect(t, v)
	if got := donor.read(0, config.Dir+"/named/f"); got != "ok" {
		t.Fatalf("a Named file: %q", got)
	}
	for _, name := range []string{"diary", ".env", "../.netrc", "../beside", "other", "other/f", "named/../diary", "named/zing", "named/zing/state.db",
		"named/pipe", "named/folder-link/f", "named/root" + config.Dir + "/diary", "named//../diary", "named/f\x00/../../diary",
		"/proc/self/cwd", "/proc/self/environ", "/proc/self/root" + config.Dir + "/diary", "/etc/shadow", "/dev/zero"} {
		if !path.IsAbs(name) {
			name = config.Dir + "/" + name
		}
		for _, name := range []string{name, path.Clean(name), name[1:]} {
			info, _ := os.Stat(name)
			for op := OpLookup; op <= OpAhead; op++ {
				got := donor.ask(Request{Op: op, Grant: grant, Path: name, Version: versionOf(info)})
				absent := donor.ask(Request{Op: op, Grant: grant, Path: name + "-absent", Version: versionOf(info)})
				a, _ := wire.Marshal(got)
				b, _ := wire.Marshal(absent)
				if !bytes.Equal(a, b) && !got.Refused || got.Data != nil || got.Sums != nil || got.Ahead != nil || got.Names != nil || got.Entry != nil && got.Entry.Exists() {
					t.Errorf("operation %d on %q: %+v, but for a missing file %+v", op, name, got, absent)
				}
			}
		}
	}
	if got := donor.read(0, config.Dir+"/named/file-link"); got != "" {
		t.Errorf("through a link: %q", got)
	}
	for _, name := range []string{config.Dir, path.Dir(config.Dir), "/", "/etc", config.Dir + "/named/folder-link"} {
		if reply := donor.ask(Request{Op: OpList, Path: name}); !reply.Refused {
			t.Errorf("names of %s: %+v", name, reply)
		}
	}
	// What a donor claims to have used is no way in.
	if err := wire.Write(donor.stream, Request{Op: OpUsed, Used: []Use{{Path: config.Dir + "/diary", Chunks: []int{0}}, {Path: config.Dir, Listed: true}}}); err != nil {
		t.Fatal(err)
	}
	for _, fact := range donor.ask(Request{Op: OpAhead}).Ahead {
		if len(fact.Sums)+len(fact.Names) > 0 || strings.HasSuffix(fact.Path, "diary") {
			t.Errorf("sent ahead: %+v", fact)
		}
	}
}

func TestTiers(t *testing.T) {
	for _, c := range []struct {
		name, files    string
		words, values  []string
		learn, project []string
		want           string
	}{
		{name: "words", files: "a b c d e", words: []string{"a", "--in=b", "-ic", "@d"}, want: "a b c d"},
		{name: "shell text", files: "patterns .rc own! data/x", words: []string{"grep -f patterns .rc own data/"}, want: "patterns"},
		{name: "made of a value", files: "a.wav a.log a.key! ab.log run-a.csv tax-a.pdf .a.swp a.out! b.log",
			words: []string{"a.wav", `x > run-$0.csv 2> $0.out`}, values: []string{"a.wav"}, want: "a.wav a.log run-a.csv a.out"},
		{name: "folders made of a value", files: "a.d/f a.e/f", words: []string{`ls $0.d`}, values: []string{"a"}, want: "a.d/f"},
		{name: "learnt", files: "a .b c! .d/e f ../g", learn: []string{"a", ".b", "c", ".d/e", "../g"}, want: "a"},
		{name: "learnt in a build's sources", files: "../src/a ../src/b! ../src/.c ../src/d ../e ../other/f", project: []string{"../src", "..", "/"},
			learn: []string{"../src/a", "../src/b", "../src/.c", "../e", "../other/f"}, want: "../src/a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var script string
			for name := range strings.FieldsSeq(c.files) {
				name, private := strings.CutSuffix(name, "!")
				script += fmt.Sprintf("mkdir -p %s; echo %s > %[2]s; chmod %d %[2]s; ", path.Dir(name), name, map[bool]int{true: 600, false: 644}[private])
			}
			config := tree(t, script)
			config.Project = c.project
			v := NewLibrary(t.TempDir()).Open(config)
			for _, name := range c.learn {
				v.Lessons.Learn(config.Dir+"/"+name, true, v.Grant(gridlet.Naming{}).Ticket.Grant)
			}
			donor, grant := connect(t, v), v.Grant(gridlet.Naming{Words: c.words, Values: c.values}).Ticket.Grant
			readable := func() (got []string) {
				for name := range strings.FieldsSeq(c.files) {
					if text := donor.read(grant, path.Join(config.Dir, strings.TrimSuffix(name, "!"))); text != "" {
						got = append(got, text)
					}
				}
				return got
			}
			if got := strings.Join(readable(), " "); got != c.want {
				t.Errorf("readable: %s, want %s", got, c.want)
			}
			if v.Release(grant); c.learn == nil && len(readable()) > 0 {
				t.Errorf("readable after the task: %s", readable())
			}
		})
	}
}

func TestAnInstallationNeverTakesInTheWorkingFolder(t *testing.T) {
	config := tree(t, `mkdir sim-2; cd sim-2; cp /bin/true sim; echo secret > notes`)
	config.Dir += "/sim-2"
	config.Program = config.Dir + "/sim"
	donor := connect(t, NewLibrary(t.TempDir()).Open(config))
	if donor.read(0, config.Program) == "" || donor.read(0, config.Dir+"/notes") != "" {
		t.Error("the program must travel, and the notes beside it must not")
	}
}

func TestVariables(t *testing.T) {
	config := tree(t, `printf '#!/bin/sh\necho $IN_SCRIPT' > run; chmod +x run`)
	config.Env = append(config.Env, "IN_WORD=1", "IN_SCRIPT=1", "ASKED_KEY=1", "OTHER=1", "API_TOKEN=1", "OMP_NUM_THREADS=1", "CONDA_TOKEN=1", "DB=pg://u:p@h")
	config.Words, config.Variables = []string{"./run", "echo $IN_WORD"}, []string{"ASKED_KEY"}
	v := NewLibrary(t.TempDir()).Open(config)
	if got := v.Summary().Variables; !slices.Equal(got, strings.Fields("ASKED_KEY HOME IN_SCRIPT IN_WORD OMP_NUM_THREADS PATH")) || v.Obstacle() != "" {
		t.Errorf("travel: %v; obstacle: %s", got, v.Obstacle())
	}
	for _, name := range []string{"API_TOKEN", "DB"} {
		task := v.Grant(gridlet.Naming{Words: []string{"echo $" + name}})
		if !strings.Contains(task.Obstacle, "--env "+name) || strings.Contains(strings.Join(task.Env, " "), name) {
			t.Errorf("a task that names %s: %+v", name, task)
		}
	}
}

func TestAVariableWhoseNameIsPutTogetherKeepsTheTaskHere(t *testing.T) {
	for code, stays := range map[string]bool{
		`environ[f"LAB_{key}"]`: true, `getenv("LAB_" + key)`: true, `getenv("%s_RATE" % lab)`: true, `eval echo \\$LAB_$1`: true,
		`getenv("LAB_RATE"), "LAB_" + key`: false, `_RATE = "OTHER_" + key`: false,
	} {
		config := tree(t, "")
		config.Env, config.Words = append(config.Env, "LAB_RATE=7"), []string{code}
		if obstacle := NewLibrary(t.TempDir()).Open(config).Obstacle(); strings.Contains(obstacle, "--env LAB_RATE") != stays {
			t.Errorf("%s: %q", code, obstacle)
		}
	}
}

func TestVariablesOfSystemPrograms(t *testing.T) {
	config := tree(t, "")
	config.Env = append(config.Env, "VERSION_CONTROL=numbered", "SSH_AUTH_SOCK=/s", "OTHER=1")
	config.Words = []string{"cp -b a b"}
	if got := NewLibrary(t.TempDir()).Open(config).Summary().Variables; !slices.Equal(got, strings.Fields("HOME PATH VERSION_CONTROL")) {
		t.Errorf("travel: %v", got)
	}
}

func TestCallsThatShareAViewKeepTheirValues(t *testing.T) {
	config := tree(t, "")
	with := func(flags string) []string { return append(slices.Clone(config.Env), "CFLAGS="+flags, "TARGET="+flags) }
	first, second, secret := with("-O1"), with("-O2"), with("https://me:word@host")
	if !slices.Equal(Outline(first), Outline(second)) || slices.Equal(Outline(first), Outline(append([]string{"PATH=/bin"}, first[1:]...))) {
		t.Errorf("the outline is %q", Outline(first))
	}
	config.Env = first
	task := NewLibrary(t.TempDir()).Open(config).Grant(gridlet.Naming{})
	if got := task.WithValues(second); !slices.Equal(got.Env, second[:3]) || got.Obstacle != "" || !slices.Equal(task.Env, first[:3]) {
		t.Errorf("the first has %q, and the second %+v", task.Env, got)
	}
	if task.WithValues(secret).Obstacle == "" {
		t.Error("a password travels")
	}
}

func TestVariablesInModulesAndSettings(t *testing.T) {
	config := tree(t, `mkdir -p ../env/bin ../env/lib; cp /bin/true ../env/bin/tool; printf 'z\010IN_BYTESr\001' > ../env/lib/m.pyc
		echo 'root=${IN_FILE}/x ONLY_A_WORD' > conf`)
	config.Env = append(config.Env, "IN_BYTES=1", "IN_FILE=1", "ONLY_A_WORD=1")
	config.Program, config.Words = path.Join(config.Dir, "../env/bin/tool"), []string{"conf"}
	v := NewLibrary(t.TempDir()).Open(config)
	ticket, donor := v.Grant(gridlet.Naming{}).Ticket, connect(t, v)
	donor.ask(Request{Op: OpLookup, Path: path.Join(config.Dir, "../env/lib/m.pyc")})
	donor.ask(Request{Op: OpLookup, Path: config.Dir + "/conf"})
	if got := v.Summary().Variables; !slices.Equal(got, strings.Fields("HOME IN_BYTES IN_FILE PATH")) {
		t.Errorf("travel: %v", got)
	}
	if _, void := v.Verify(ticket, gridlet.Report{}, nil); void == nil {
		t.Error("an attempt that lacked them counted")
	}
}

func TestAClosedViewAnswersNothing(t *testing.T) {
	library := NewLibrary(t.TempDir())
	v := library.Open(tree(t, ""))
	donor := connect(t, v)
	if err := v.Close(); err != nil {
		t.Fatal(err)
	}
	_ = wire.Write(donor.stream, Request{Op: OpLookup, Path: "/usr"})
	if reply, err := wire.Read[Reply](donor.stream, MaxReply); err == nil || library.find(v.Setup().Token) != nil {
		t.Errorf("after the job: %+v", reply)
	}
}

type replay struct {
	io.Reader
	io.Writer
}

func (replay) Close() error { return nil }

func FuzzServe(f *testing.F) {
	config := tree(f, "mkdir named; echo ok > named/f; echo confidential > diary")
	config.Words = []string{"named"}
	v := NewLibrary(f.TempDir()).Open(config)
	for op := OpLookup; op <= OpUsed; op++ {
		var seed bytes.Buffer
		_ = wire.Write(&seed, Request{Op: op, Path: config.Dir + "/named/f", Chunk: -1})
		f.Add(seed.Bytes())
	}
	f.Fuzz(func(t *testing.T, requests []byte) {
		var replies bytes.Buffer
		if _ = v.server.serve(replay{bytes.NewReader(requests), &replies}, "donor"); bytes.Contains(replies.Bytes(), []byte("confidential")) {
			t.Error("a Private file was served")
		}
	})
}
