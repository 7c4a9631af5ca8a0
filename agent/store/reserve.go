package store

import bolt "go.etcd.io/bbolt"

// reserve is the least free space, in bytes, that the file keeps within itself.
const reserve = 128 << 10

// keepReserve writes pages and frees them, for later records to use. So when the disk fills up, the
// jobs that it fails can still be stored as failed, and don't run again after a restart.
func keepReserve(db *bolt.DB) {
	if db.Stats().FreeAlloc >= reserve {
		return
	}
	name := []byte("reserve")
	// Without room for it, the write that came before has still succeeded.
	_ = db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(name)
		if err != nil {
			return err
		}
		return bucket.Put(name, make([]byte, 2*reserve))
	})
	_ = db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket(name) })
}
