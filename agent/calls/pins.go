package calls

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"zing/agent/store"
)

// pinLasts is how long a command that needed this machine stays here. What it needs may change.
const pinLasts = 7 * 24 * time.Hour

// pin keeps a command, or all calls of a kind, on this machine.
type pin struct {
	Why   string
	Until time.Time
}

// pins are stored, so that a command doesn't waste an attempt after each restart. The Balancer's lock guards byKey.
type pins struct {
	table store.Table[pin]
	byKey map[string]pin
}

// pinKey hides a command's words, which may hold secrets.
func pinKey(words ...[]string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", words)))
}

func (k kind) pinKey() string { return pinKey([]string{k.program, k.dir}) }

func (c *Call) pinKey() string {
	return pinKey([]string{c.Program, c.Dir}, c.Argv, c.With, c.Variables)
}

// load drops the pins that have run out.
func (p *pins) load(db *store.DB) error {
	p.table, p.byKey = store.NewTable[pin](db, "call-pins"), map[string]pin{}
	err := p.table.Each("", func(key string, stored pin) error {
		p.byKey[key] = stored
		return nil
	})
	for key, stored := range p.byKey {
		if err == nil && time.Now().After(stored.Until) {
			delete(p.byKey, key)
			err = p.table.Delete(key)
		}
	}
	return err
}

// why says why a call must stay, or is empty.
func (p *pins) why(call *Call) string {
	if len(p.byKey) == 0 {
		return ""
	}
	for _, key := range []string{call.kind().pinKey(), call.pinKey()} {
		if p.holds(key) {
			return p.byKey[key].Why + " (an earlier call showed that)"
		}
	}
	return ""
}

func (p *pins) holds(key string) bool { return time.Now().Before(p.byKey[key].Until) }

// add returns the write to the store, for the caller to do without the lock.
func (p *pins) add(key, why string, lasts time.Duration) (save func() error) {
	var evicted string
	if len(p.byKey) >= maxRemembered {
		evicted = slices.MinFunc(slices.Collect(maps.Keys(p.byKey)), func(a, b string) int { return p.byKey[a].Until.Compare(p.byKey[b].Until) })
		delete(p.byKey, evicted)
	}
	added := pin{why, time.Now().Add(lasts)}
	p.byKey[key] = added
	return func() error {
		if err := p.table.Put(key, added); err != nil || evicted == "" {
			return err
		}
		return p.table.Delete(evicted)
	}
}
