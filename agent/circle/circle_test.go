package circle

import (
	"errors"
	"maps"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"pgregory.net/rapid"

	"zing/agent/store"
	"zing/agent/wire"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t *testing.T, path string) (*Membership, *store.DB) {
	db, err := store.Open(path)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	b, err := Open(db)
	must(t, err)
	return b, db
}

func newMembership(t *testing.T) *Membership {
	b, _ := openAt(t, filepath.Join(t.TempDir(), "state"))
	return b
}

func present(inviter, newcomer *Membership, secret Secret) error {
	records, err := inviter.Admit(secret, newcomer.Self())
	if err == nil {
		_, err = newcomer.Adopt(records)
	}
	return err
}

func admit(t *testing.T, id string, inviter *Membership) *Membership {
	t.Helper()
	secret, err := inviter.Invite(id, time.Hour)
	must(t, err)
	newcomer := newMembership(t)
	must(t, present(inviter, newcomer, secret))
	return newcomer
}

// tell passes on everything, as a member that speaks would.
func tell(t *testing.T, id string, from *Membership, to ...*Membership) {
	t.Helper()
	for _, b := range to {
		must(t, b.Merge(id, from.Self(), from.Records(id, b.Missing(id, from.Differing(id, b.Digest(id))))))
	}
}

func found(t *testing.T, open bool, size int) (string, []*Membership) {
	books := []*Membership{newMembership(t)}
	info, err := books[0].Create("home", open)
	must(t, err)
	for range size - 1 {
		books = append(books, admit(t, info.ID, books[0]))
	}
	tell(t, info.ID, books[0], books[1:]...)
	return info.ID, books
}

func TestEverythingSurvivesARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	before, db := openAt(t, path)
	info, err := before.Create("", false)
	must(t, err)
	kept, removed := admit(t, info.ID, before), admit(t, info.ID, before)
	for _, b := range []*Membership{kept, removed} {
		must(t, b.Publish(info.ID, PeerRecord{}, true))
		must(t, b.SetName("Studio Mac"))
		must(t, b.Publish(info.ID, PeerRecord{}, false))
		tell(t, info.ID, b, before)
	}
	must(t, before.Remove(info.ID, removed.Self()))
	must(t, db.Close())
	after, _ := openAt(t, path)
	if after.Self() != before.Self() || after.Digest(info.ID) != before.Digest(info.ID) ||
		after.Knows(removed.Self()) || after.Name(kept.Self()) != "Studio Mac" {
		t.Error("the Membership changed across a restart")
	}
}

func TestInvites(t *testing.T) {
	id, books := found(t, false, 3)
	maker, inviter := books[1], books[0]
	invite := func(lifetime time.Duration) Secret {
		secret, err := maker.Invite(id, lifetime)
		must(t, err)
		tell(t, id, maker, inviter)
		return secret
	}
	used, expired, orphaned, newcomer := invite(time.Hour), invite(-time.Second), invite(time.Hour), newMembership(t)
	must(t, present(inviter, newcomer, used))
	must(t, present(inviter, newcomer, used))
	for secret, want := range map[Secret]error{used: ErrUsedInvite, expired: ErrExpiredInvite, {}: ErrUnknownInvite} {
		if err := present(inviter, newMembership(t), secret); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	must(t, inviter.Remove(id, maker.Self()))
	if err := present(inviter, newMembership(t), orphaned); !errors.Is(err, ErrUnknownInvite) {
		t.Errorf("a removed member's invite: %v", err)
	}
}

func TestInviteUsedAtTwoDoorsSeatsOnlyTheFirst(t *testing.T) {
	id, books := found(t, false, 2)
	secret, err := books[0].Invite(id, time.Hour)
	must(t, err)
	tell(t, id, books[0], books[1])
	first, second := newMembership(t), newMembership(t)
	must(t, present(books[1], first, secret))
	must(t, present(books[0], second, secret))
	tell(t, id, books[1], books[0])
	if !books[0].Knows(first.Self()) || books[0].Knows(second.Self()) {
		t.Error("the wrong machine is a member")
	}
}

func TestRemovedMemberHasNoSay(t *testing.T) {
	id, books := found(t, false, 4)
	remover, outcast, sleeper, victim := books[0], books[1], books[2], books[3]
	earlier := admit(t, id, outcast)
	tell(t, id, outcast, remover)
	must(t, remover.Remove(id, outcast.Self()))

	puppet := admit(t, id, outcast)
	must(t, outcast.Remove(id, victim.Self()))
	must(t, puppet.Remove(id, remover.Self()))
	must(t, outcast.Remove(id, remover.Self()))
	digest := remover.Digest(id)
	tell(t, id, outcast, remover, sleeper)
	tell(t, id, puppet, remover, sleeper)
	if remover.Digest(id) != digest {
		t.Error("took records from a removed member")
	}
	tell(t, id, sleeper, remover, victim)
	tell(t, id, remover, earlier)
	tell(t, id, earlier, sleeper)
	for _, b := range []*Membership{remover, earlier} {
		if b.Knows(outcast.Self()) || b.Knows(puppet.Self()) || !b.Knows(victim.Self()) || !b.Knows(earlier.Self()) || !b.Knows(remover.Self()) {
			t.Errorf("members are %v", b.Members(id))
		}
	}
}

func TestOpenCircle(t *testing.T) {
	id, books := found(t, true, 2)
	founder, stranger := books[0], books[1]
	secret, err := stranger.Invite(id, -time.Hour)
	must(t, err)
	one, two := newMembership(t), newMembership(t)
	must(t, present(stranger, one, secret))
	must(t, present(stranger, two, secret))
	if stranger.Remove(id, one.Self()) == nil {
		t.Error("a stranger removed another")
	}
	tell(t, id, stranger, founder)
	grants := stranger.roster(id).grants
	forged, err := sign(stranger.key, record{Circle: id, Author: stranger.self, Grant: grants[stranger.self][0].hash, Removal: &removal{Grant: grants[two.self][0].hash}})
	must(t, err)
	must(t, founder.Merge(id, stranger.Self(), []Signed{forged.signed}))
	must(t, founder.Remove(id, one.Self()))
	if err := present(founder, one, secret); !errors.Is(err, ErrRemoved) {
		t.Errorf("return by the standing invite: %v", err)
	}
	must(t, stranger.Remove(id, stranger.Self()))
	tell(t, id, stranger, founder)
	if founder.Knows(stranger.Self()) || !founder.Knows(two.Self()) {
		t.Errorf("members are %v", founder.Members(id))
	}
}

func TestForgedRecordsAreRefused(t *testing.T) {
	id, books := found(t, false, 2)
	forger, grant := newMembership(t), books[1].roster(id).grants[books[1].Self()][0].hash
	for _, author := range []peer.ID{books[1].Self(), forger.Self()} {
		e, err := sign(forger.key, record{Circle: id, Author: author, Grant: grant, Admission: &admission{Member: forger.Self()}})
		must(t, err)
		_ = books[0].Merge(id, books[1].Self(), []Signed{e.signed})
		if books[0].Knows(forger.Self()) {
			t.Error("a forged admission counted")
		}
	}
}

// Members act on partial views. Whatever the order in which their records arrive, the result is the same.
func TestOrderOfRecordsDoesNotMatter(t *testing.T) {
	var books []*Membership
	for range 5 {
		books = append(books, newMembership(t))
	}
	keyOf := func(id peer.ID) *Membership {
		return books[slices.IndexFunc(books, func(b *Membership) bool { return b.self == id })]
	}
	rapid.Check(t, func(t *rapid.T) {
		first, err := sign(books[0].key, record{Author: books[0].self, Founding: &founding{Open: rapid.Bool().Draw(t, "open")}})
		must(t, err)
		grants, all := []*entry{first}, []*entry{}
		for range rapid.IntRange(1, 14).Draw(t, "records") {
			grant := rapid.SampledFrom(grants).Draw(t, "grant")
			r := record{Circle: first.Circle, Author: grant.grantee(), Grant: grant.hash, Time: rapid.Int64Range(0, 5).Draw(t, "time")}
			if rapid.Bool().Draw(t, "admits") {
				r.Admission = &admission{books[rapid.IntRange(0, 4).Draw(t, "member")].self, Hash{rapid.ByteMax(6).Draw(t, "token")}}
			} else {
				r.Removal = &removal{Grant: rapid.SampledFrom(grants).Draw(t, "target").hash}
				for _, known := range all[:rapid.IntRange(0, len(all)).Draw(t, "seen")] {
					r.Removal.Keep = append(r.Removal.Keep, known.hash)
				}
			}
			e, err := sign(keyOf(r.Author).key, r)
			must(t, err)
			if all = append(all, e); r.Admission != nil {
				grants = append(grants, e)
			}
		}
		stepwise := newRoster(first)
		for _, e := range all {
			stepwise, _ = stepwise.with([]*entry{e})
		}
		shuffled, _ := newRoster(first).with(rapid.Permutation(all).Draw(t, "order"))
		if stepwise.digest() != shuffled.digest() || !slices.Equal(slices.Sorted(maps.Keys(stepwise.grants)), slices.Sorted(maps.Keys(shuffled.grants))) {
			t.Fatal("the order decided who is a member")
		}
	})
}

func TestNames(t *testing.T) {
	id, books := found(t, false, 3)
	for _, b := range books[1:] {
		must(t, b.signAndCommit(b.roster(id), record{Presence: &presence{1, PeerRecord{Name: "ev\x1b[2Jil\u202e\n" + strings.Repeat("!", 99)}}}))
		tell(t, id, b, books[0])
	}
	one, two := books[0].Name(books[1].Self()), books[0].Name(books[2].Self())
	if one == two || strings.ContainsAny(one, "\x1b\n\u202e") || len(one) > maxNameLength+1+shortIDLength {
		t.Errorf("names are %q and %q", one, two)
	}
	if got, err := books[0].FindMember(" " + strings.ToUpper(two)); got != books[2].Self() {
		t.Errorf("found %s, %v", got, err)
	}
	if books[0].SetName(" ") == nil || books[0].SetName("a\x07") == nil {
		t.Error("took a bad name")
	}
}

func sampleCode(t testing.TB) (Code, string) {
	id, err := peer.Decode("12D3KooWGRUVh8ZKe3PbJ1yWmDPkm1zQZq6X6hbmUVzdNkKD8Vzy")
	if err != nil {
		t.Fatal(err)
	}
	code := Code{Secret: Secret{1, 2, 3}, Contacts: []Contact{{ID: id, Addrs: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.7:27464")}}}}
	text, err := code.Text()
	if err != nil {
		t.Fatal(err)
	}
	return code, text
}

func TestCodeSurvivesPasting(t *testing.T) {
	code, text := sampleCode(t)
	for _, pasted := range []string{text, strings.ToUpper(text), "\ufeff“" + text[:20] + "-\r\n> " + text[20:] + "”.", "zing join " + text} {
		if got, err := ParseCode(pasted); err != nil || !reflect.DeepEqual(got, code) {
			t.Errorf("%q: %v", pasted, err)
		}
	}
}

func TestEveryTypoIsCaught(t *testing.T) {
	_, text := sampleCode(t)
	for i := range text {
		for _, typo := range []string{text[:i], text[:i] + text[i+1:], text[:i] + "a" + text[i+1:], text[:i] + "0" + text[i+1:]} {
			if _, err := ParseCode(typo); typo != text && !errors.Is(err, errDamagedCode) && !errors.Is(err, errNotCode) {
				t.Errorf("%q: %v", typo, err)
			}
		}
	}
}

func FuzzRecord(f *testing.F) {
	key, _, err := crypto.GenerateEd25519Key(rand.NewChaCha8([32]byte{}))
	must(f, err)
	self, err := peer.IDFromPrivateKey(key)
	must(f, err)
	first, err := sign(key, record{Author: self, Founding: &founding{}})
	must(f, err)
	for _, r := range []record{{Admission: &admission{Member: self}}, {Removal: &removal{Grant: first.hash}}, {Presence: &presence{}}} {
		r.Circle, r.Author, r.Grant = first.Circle, self, first.hash
		e, err := sign(key, r)
		must(f, err)
		f.Add(e.signed.Body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if e, err := decode(Signed{Body: body}); err == nil {
			if r, _ := newRoster(first).with([]*entry{e}); e.Removal == nil && !r.has(self) {
				t.Error("the founder lost its grant without a removal")
			}
		}
	})
}

func FuzzParseCode(f *testing.F) {
	_, text := sampleCode(f)
	f.Add(text)
	f.Fuzz(func(t *testing.T, text string) {
		if code, err := ParseCode(text); err == nil && len(code.Contacts) == 0 {
			t.Error("a code with no contact")
		}
	})
}

func TestRemovalTakesEffectWhenTheDiskRefusesIt(t *testing.T) {
	id, books := found(t, false, 2)
	path := filepath.Join(t.TempDir(), "state")
	b, db := openAt(t, path)
	secret, err := books[0].Invite(id, time.Hour)
	must(t, err)
	must(t, present(books[0], b, secret))
	must(t, books[0].Remove(id, books[1].Self()))
	must(t, db.Close())
	if tell(t, id, books[0], b); b.Knows(books[1].Self()) {
		t.Error("the removed machine is still a member")
	}

	// The next write that succeeds takes the removal along.
	_, db = openAt(t, path)
	b.records = store.NewTable[Signed](db, "circles")
	must(t, b.Publish(id, PeerRecord{}, true))
	must(t, db.Close())
	if after, _ := openAt(t, path); after.Digest(id) != b.Digest(id) {
		t.Error("the removal was never stored")
	}
}

func TestAnyChangedByteOfAStoredRecordIsHarmlessOrInvalid(t *testing.T) {
	m, db := openAt(t, filepath.Join(t.TempDir(), "state"))
	info, err := m.Create("home", false)
	must(t, err)
	admit(t, info.ID, m)
	must(t, store.NewTable[Signed](db, recordTable).Each("", func(key string, signed Signed) error {
		value, err := wire.Marshal(signed)
		if !ValidRecord(recordTable, key, value) {
			t.Errorf("%s is sound, but is refused", key)
		}
		for i := range value {
			value[i] ^= 1
			if read, _ := wire.Unmarshal[Signed](value); ValidRecord(recordTable, key, value) && !reflect.DeepEqual(read, signed) {
				t.Errorf("%s passes with byte %d changed", key, i)
			}
			value[i] ^= 1
		}
		return err
	}))
	me := m.current.Load().identity
	for _, sound := range []bool{true, false} {
		if value, _ := wire.Marshal(me); ValidRecord(identityTable, identityKey, value) != sound {
			t.Errorf("the identity's validity is not %t", sound)
		}
		me.Key[10]++
	}
}
