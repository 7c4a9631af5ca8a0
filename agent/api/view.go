package api

// View says what of this machine a job's donors may read, and what they did.
type View struct {
	// Software lists installations beyond the system's. Of Listed folders, only the names in them travel.
	Software  []string `json:"software"`
	Named     []string `json:"named"`
	Learnt    []string `json:"learnt"`
	Listed    []string `json:"listed"`
	Variables []string `json:"variables"`
	// Sent are the Named and Learnt files whose content donors asked for.
	Sent []string `json:"sent"`
	// Files counts those and the software's, and Bytes is what they took, compressed.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}
