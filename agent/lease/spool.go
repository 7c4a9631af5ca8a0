package lease

import (
	"hash/crc32"

	"zing/gridlet"
)

// Spool captures a stream.
type Spool = gridlet.Spool

// SumTable is the checksum that results are stored with.
func SumTable() *crc32.Table { return gridlet.SumTable() }
