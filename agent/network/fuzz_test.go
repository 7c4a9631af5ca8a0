package network

import (
	"bytes"
	"testing"

	"zing/agent/circle"
	"zing/agent/wire"
)

// Even a stranger can send these. What is read of one must be sent on as the same message.
func FuzzMessages(f *testing.F) {
	records := list[circle.Signed]{{Body: []byte("body")}}
	f.Add(encoded(f, hello{Circle: "c", Proof: records}))
	f.Add(encoded(f, helloAnswer{Welcome: true, Removal: records, Held: list[circle.Hash]{{}}}))
	f.Add(encoded(f, batch{Records: records}))
	f.Add(encoded(f, joinRequest{}))
	f.Add(encoded(f, joinAnswer{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, check := range []func(*testing.T, []byte){settles[hello], settles[helloAnswer], settles[batch], settles[joinRequest], settles[joinAnswer]} {
			check(t, data)
		}
	})
}

func encoded[T any](t testing.TB, message T) []byte {
	data, err := wire.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func settles[T any](t *testing.T, data []byte) {
	message, err := wire.Unmarshal[T](data)
	if err != nil {
		return
	}
	sent := encoded(t, message)
	if again, err := wire.Unmarshal[T](sent); err != nil || !bytes.Equal(encoded(t, again), sent) {
		t.Errorf("%+v is read back as %+v, %v", message, again, err)
	}
}
