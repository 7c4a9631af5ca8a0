package blobs

import "testing"

// BenchmarkFetch moves new content over loopback. Both ends run in this process.
func BenchmarkFetch(b *testing.B) {
	const size = 128 << 20
	submitter, donors := pool(b, 1)
	b.SetBytes(size)
	for seed := byte(0); b.Loop(); seed++ {
		b.StopTimer()
		bundle := submitter.share(b, write(b, map[string][]byte{"data": noise(seed, size)}), donors...)
		b.StartTimer()
		donors[0].mustFetch(b, submitter, bundle, nil)
	}
}
