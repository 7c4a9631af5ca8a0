package store

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestSmallRecordsFitOnAFullDisk(t *testing.T) {
	const diskVariable = "ZING_TEST_DISK"
	disk := os.Getenv(diskVariable)
	if disk == "" {
		again := exec.Command("unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=2m none "$`+diskVariable+`" && exec "$@"`, "sh", os.Args[0], "-test.run", t.Name())
		again.Env = append(os.Environ(), diskVariable+"="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	db, err := Open(filepath.Join(disk, "state"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if os.WriteFile(filepath.Join(disk, "filler"), make([]byte, 2<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	for i := range 20 {
		if err := NewTable[[]byte](db, "jobs").Put(fmt.Sprint(i), make([]byte, 2000)); err != nil {
			t.Fatalf("record %d: %v", i, err)
		}
	}
}
