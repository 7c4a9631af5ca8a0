package gridlet

import (
	"io/fs"
	"time"
)

// AttributesName is the shared file that holds, in CBOR, the Attributes of each of the others.
// Shared files move by content alone, and a task may copy or compare their modes and dates.
const AttributesName = "_zing_attributes"

// Attributes are what a shared file has beside its content.
type Attributes struct {
	// Name is bytes, as it need not be UTF-8.
	Name     []byte
	Mode     fs.FileMode
	Modified int64
}

// ModTime is Modified as a time.
func (a Attributes) ModTime() time.Time { return time.Unix(0, a.Modified) }
