package blobs

import (
	"testing"

	nt "zing/agent/network/networktest"
)

func TestKeptResultsPassFromDonorToDonor(t *testing.T) {
	t.Parallel()
	submitter, donors := pool(t, 2)
	const size = 4 * blockSize
	contents := map[string][]byte{"result": noise(7, size)}
	nt.Must(t, donors[0].Keep(t.Context(), []string{write(t, contents)[0].Path}))
	b := submitter.share(t, write(t, contents), donors...)
	donors[0].mustFetch(t, submitter, b, contents)
	if b.Sent() >= blockSize {
		t.Errorf("the submitter sent %d bytes to the donor that made the file", b.Sent())
	}
	donors[1].mustFetch(t, submitter, b, contents)
	if b.Sent() >= size {
		t.Errorf("the submitter sent %d bytes, so none came from the donor", b.Sent())
	}
}
