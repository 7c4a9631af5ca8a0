package publish

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"zing/agent/blobs"
	"zing/agent/network/networktest"
	"zing/agent/wire"
	"zing/descriptors"
	"zing/descriptors/repository"
)

var must = networktest.Must

func start(t *testing.T, m *networktest.Machine) *Exchange {
	own := t.TempDir()
	store, err := blobs.Open(t.Context(), blobs.Config{Dir: t.TempDir(), Node: m.Node, Quota: func() int64 { return 1 << 30 }})
	must(t, err)
	e := &Exchange{
		Store:      &repository.Store{Dir: t.TempDir(), Descriptors: own, Library: descriptors.NewLibrary(own), NameOf: func(id string) string { return id }},
		Membership: m.Membership, Node: m.Node, Blobs: store, Scratch: t.TempDir(), Log: slog.New(slog.DiscardHandler),
	}
	t.Cleanup(func() { must(t, store.Close()) })
	e.Start(t.Context())
	return e
}

func rev(version string) []repository.File {
	return []repository.File{{Path: "rev.yaml", Data: fmt.Appendf(nil, `version: 1
about: {author: Someone, licence: MIT, version: '%s'}
app:
  name: rev
  operands: {source: {role: input}}
  split: {files: source, format: lines, run: [rev, '{inputs}'], outputs: {to: '-', merge: concatenate}}
`, version)}}
}

func publish(t *testing.T, e *Exchange, version string) string {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(e.Store.Descriptors, "rev.yaml"), rev(version)[0].Data, 0o600))
	published, err := e.Publish(t.Context(), "rev")
	must(t, err)
	return published.CID
}

func TestAPublicationOutlivesItsAuthorsMachine(t *testing.T) {
	machines, _ := networktest.Circle(t, 3)
	author, second, third := start(t, machines[1]), start(t, machines[0]), start(t, machines[2])
	cid := publish(t, author, "1")
	if again := publish(t, author, "1"); again != cid {
		t.Fatalf("the same descriptor is %s and then %s", cid, again)
	}
	networktest.Eventually(t, "offer", func() bool {
		if refused := second.Refresh(t.Context()); refused != nil {
			t.Fatal(refused)
		}
		_, held := second.lookUp(cid)
		return held
	})
	if _, err := second.Store.Library.App("rev"); err == nil || len(second.inUse()) > 0 {
		t.Fatal("it is in use, and nobody accepted it")
	}
	review, err := second.Store.Review(repository.Choice{Name: cid})
	must(t, err)
	_, err = second.Store.Install(review.Choice())
	must(t, err)
	second.Advertise()

	machines[1].Stop()
	networktest.Eventually(t, "copy from the second machine", func() bool { return third.Find(t.Context(), cid) == nil })
	if held, _ := third.lookUp(cid); held.Signer != machines[1].ID.String() {
		t.Errorf("it arrived as %+v", held)
	}
}

func TestForgeriesAndRollbacksAreRefused(t *testing.T) {
	machines, _ := networktest.Circle(t, 3)
	author, other, donor := machines[0], start(t, machines[1]), start(t, machines[2])
	sealed := func(by *networktest.Machine, version string) []byte {
		signed, err := sign(by.Membership.Key(), rev(version))
		must(t, err)
		return signed
	}
	// relay has another member hand the donor any bytes, as a publication that it uses.
	serial := 0
	relay := func(signed []byte) string {
		serial++
		files := rev(fmt.Sprint(serial))
		must(t, os.WriteFile(filepath.Join(other.Store.Descriptors, "rev.yaml"), files[0].Data, 0o600))
		var cid string
		must(t, other.share(t.Context(), signed, func(bundle *blobs.Bundle) error {
			cid = bundle.Root()
			return other.Store.Receive(repository.Publication{Signer: author.ID.String(), CID: cid, Files: files, Signed: signed})
		}))
		return donor.Needed(t.Context(), machines[1].ID, cid)
	}
	must(t, donor.Store.Trust(author.ID.String(), true))
	relay(sealed(author, "2"))

	misnamed, err := wire.Unmarshal[envelope](sealed(machines[1], "3"))
	must(t, err)
	misnamed.Signer = author.ID
	forged, err := wire.Marshal(misnamed)
	must(t, err)
	for _, c := range []struct {
		signed []byte
		want   string
	}{
		{bytes.Replace(sealed(author, "3"), []byte("run: [rev"), []byte("run: [tac"), 1), "signature is wrong"},
		{forged, "signature is wrong"},
		{sealed(author, "1"), "already published version 2"},
		{sealed(networktest.Start(t), "3"), "not a member"},
		{[]byte("anything"), "not a signed descriptor"},
		{make([]byte, maxSize+1), "over the limit"},
	} {
		if why := relay(c.signed); !strings.Contains(why, c.want) {
			t.Errorf("the answer is %q, and should say %q", why, c.want)
		}
	}
	source, err := donor.Store.Library.SourceFor("rev")
	if must(t, err); !bytes.Equal(source.Data(), rev("2")[0].Data) {
		t.Errorf("the donor uses:\n%s", source.Data())
	}
}

func FuzzUnseal(f *testing.F) {
	signed, err := sign(networktest.Start(f).Membership.Key(), rev("1"))
	must(f, err)
	f.Add(signed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, files, err := verify(data); err == nil && !bytes.Equal(files[0].Data, rev("1")[0].Data) {
			t.Errorf("content that nobody signed was taken: %q", files[0].Data)
		}
	})
}
