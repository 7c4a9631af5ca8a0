package store

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"zing/agent/wire"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample has tables that are inline, of one page, of several, and with overflow pages.
func sample() map[string]map[string]string {
	content := map[string]map[string]string{"identity": {"self": "key"}, "bans": {"peer": "until"}, "circles": {}, "jobs": {"big": strings.Repeat("x", 9000)}, "job-pieces": {}}
	for i := range 60 {
		content["circles"][fmt.Sprint("record", i)] = strings.Repeat("c", 200)
		content["job-pieces"][fmt.Sprint("piece", i)] = "done"
	}
	return content
}

// writeAsReleased writes as Zing 0.1 did, with no checksums and no backup.
func writeAsReleased(t testing.TB, path string, content map[string]map[string]string) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true})
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucketIfNotExists([]byte("meta"))
		must(t, err)
		for name, records := range content {
			b, err := tx.CreateBucketIfNotExists([]byte(name))
			must(t, err)
			for key, text := range records {
				value, _ := wire.Marshal(text)
				must(t, b.Put([]byte(key), value))
			}
		}
		return meta.Put([]byte("version"), []byte{1})
	}))
	must(t, db.Close())
}

func holds(t *testing.T, db *DB, table string, want map[string]string) bool {
	got := map[string]string{}
	must(t, NewTable[string](db, table).Each("", func(key, text string) error {
		got[key] = text
		return nil
	}))
	if len(got) > 0 && !maps.Equal(got, want) {
		t.Fatalf("%s is neither whole nor empty: %.200s", table, fmt.Sprint(got))
	}
	return len(got) > 0
}

// upgraded is a released home after its first start, in which the last write was a removal.
func upgraded(t testing.TB) (path string, content map[string]map[string]string) {
	path, content = filepath.Join(t.TempDir(), "state.db"), sample()
	writeAsReleased(t, path, content)
	db, err := Open(path)
	must(t, err)
	if recovery, _ := db.LastRecovery(); !recovery.Time.IsZero() {
		t.Fatalf("a sound file was repaired: %s", recovery)
	}
	must(t, NewTable[string](db, "job-pieces").DeleteAll("piece1"))
	maps.DeleteFunc(content["job-pieces"], func(key, _ string) bool { return strings.HasPrefix(key, "piece1") })
	content["circles"]["removal"] = "gone"
	must(t, NewTable[string](db, "circles").Put("removal", "gone"))
	must(t, db.Close())
	return path, content
}

func readFile(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestAnyDamageToOneFileKeepsIdentityAndCircles(t *testing.T) {
	original, content := upgraded(t)
	sound := map[string][]byte{"": readFile(t, original), backupSuffix: readFile(t, original+backupSuffix)}
	random, rounds := rand.New(rand.NewPCG(1, 2)), 150
	if testing.Short() {
		rounds = 20
	}
	for round := range rounds {
		path, victim := filepath.Join(t.TempDir(), "state.db"), []string{"", "", "", backupSuffix}[round%4]
		damaged := slices.Clone(sound[victim])
		// Most of the file is zeros that nothing reads.
		at := random.IntN(len(damaged))
		for damaged[at] == 0 {
			at = random.IntN(len(damaged))
		}
		page := damaged[at&^4095:][:4096]
		switch round % 7 {
		case 0:
			damaged = damaged[:[]int{0, 100, 4096, 5000, 8192, at}[round/7%6]]
		case 1:
			clear(page)
		case 2:
			clear(damaged[round/7%2*4096:][:4096])
		case 3, 4:
			page[random.IntN(64)] ^= 1 << random.IntN(8)
		default:
			damaged[at]++
		}
		for suffix, data := range sound {
			must(t, os.WriteFile(path+suffix, data, 0o600))
		}
		must(t, os.WriteFile(path+victim, damaged, 0o600))
		db := mustOpen(t, path)
		recovery, err := db.LastRecovery()
		must(t, err)
		for _, name := range []string{"identity", "circles", "bans"} {
			if !holds(t, db, name, content[name]) {
				t.Fatalf("round %d lost %s: %s", round, name, recovery)
			}
		}
		jobs, pieces := holds(t, db, "jobs", content["jobs"]), holds(t, db, "job-pieces", content["job-pieces"])
		if jobs != pieces || jobs == slices.Equal(recovery.Lost, []string{jobsLoss}) {
			t.Fatalf("round %d: jobs %t, pieces %t, and %s", round, jobs, pieces, recovery)
		}
		if !recovery.Time.IsZero() && !bytes.Equal(readFile(t, recovery.Kept), damaged) {
			t.Fatalf("round %d: the damaged file was not kept", round)
		}
		must(t, db.Close())
		for suffix := range sound {
			if s, err := readSnapshot(path+suffix, nil); err != nil || s.damage != nil || !s.checksummed {
				t.Fatalf("round %d left %+v, %v", round, s.damage, err)
			}
		}
	}
}

func TestMissingFileIsRestored(t *testing.T) {
	path, content := upgraded(t)
	must(t, os.Remove(path))
	db := mustOpen(t, path)
	if recovery, _ := db.LastRecovery(); !holds(t, db, "circles", content["circles"]) || !strings.Contains(recovery.String(), "was missing") {
		t.Errorf("the circles are lost, or the owner is told %q", recovery)
	}
}

func TestWritesOfTheReleasedVersionAreKept(t *testing.T) {
	path, content := upgraded(t)
	content["circles"]["second removal"] = "gone"
	writeAsReleased(t, path, content)
	must(t, mustOpen(t, path).Close())
	must(t, os.Truncate(path, 0))
	if !holds(t, mustOpen(t, path), "circles", content["circles"]) {
		t.Error("the circles are lost")
	}
}

func TestWithNoBackupDoubtfulCirclesAreDropped(t *testing.T) {
	for name, damage := range map[string]func([]byte){
		"a meta page": func(data []byte) { clear(data[4096:8192]) },
		"a record":    func(data []byte) { data[bytes.Index(data, []byte("cccc"))] = '!' },
	} {
		path, content := filepath.Join(t.TempDir(), "state.db"), sample()
		writeAsReleased(t, path, content)
		data := readFile(t, path)
		damage(data)
		must(t, os.WriteFile(path, data, 0o600))
		db, err := Open(path, func(_, _ string, value []byte) bool { return !bytes.Contains(value, []byte("!")) })
		must(t, err)
		recovery, _ := db.LastRecovery()
		if !holds(t, db, "identity", content["identity"]) || holds(t, db, "circles", content["circles"]) || !strings.Contains(recovery.String(), "join again") {
			t.Errorf("%s: %s", name, recovery)
		}
		must(t, db.Close())
	}
}

func TestTruncationWhileOpenIsAnError(t *testing.T) {
	path, _ := upgraded(t)
	db := mustOpen(t, path)
	must(t, os.Truncate(path, 0))
	if err := NewTable[string](db, "jobs").Put("a", "b"); err == nil || !strings.Contains(err.Error(), "restart the agent") {
		t.Errorf("error is %v", err)
	}
	if _, err := Open(path); err != ErrLocked { //nolint:errorlint // Callers get it unwrapped.
		t.Errorf("a second Open gave %v", err)
	}
}

func FuzzPages(f *testing.F) {
	path := filepath.Join(f.TempDir(), "state.db")
	writeAsReleased(f, path, sample())
	sound := readFile(f, path)
	f.Add(uint16(3*4096+10), []byte{0xff, 0xff})
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		data := slices.Clone(sound)
		copy(data[int(at)%len(data):], patch)
		pages, err := newPageReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		s := &snapshot{tables: tables{}}
		s.read(pages, nil)
		for name, records := range s.tables {
			if !slices.IsSortedFunc(records, func(a, b record) int { return bytes.Compare(a.key, b.key) }) {
				t.Errorf("%s is out of order", name)
			}
		}
	})
}

func TestSoundFilesAreNeverTakenForDamaged(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), "state.db"), rand.New(rand.NewPCG(3, 4))
	for round := range 20 {
		db := mustOpen(t, path)
		db.main.bolt.NoSync, db.backup.bolt.NoSync = true, true
		for range 20 {
			table := NewTable[string](db, []string{"circles", "jobs", "job-pieces"}[random.IntN(3)])
			records := map[string]string{}
			for range random.IntN(1 << random.IntN(11)) {
				records[fmt.Sprint(random.IntN(5000))] = strings.Repeat("x", random.IntN(1<<random.IntN(14)))
			}
			must(t, table.PutAll(records))
			must(t, table.DeleteAll(fmt.Sprint(random.IntN(1<<random.IntN(9)))))
		}
		must(t, db.Close())
		for _, suffix := range []string{"", backupSuffix} {
			if s, err := readSnapshot(path+suffix, nil); err != nil || s.damage != nil || !s.checksummed {
				t.Fatalf("round %d: state.db%s is %v, %v", round, suffix, s.damage, err)
			}
		}
	}
}
