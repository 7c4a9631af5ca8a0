package progress

import (
	"slices"

	"zing/agent/api"
)

// AddPeers adds the figures of a part of a job to those of the whole.
func AddPeers(sum, more []api.JobPeer, running bool) []api.JobPeer {
	for _, peer := range more {
		at := slices.IndexFunc(sum, func(other api.JobPeer) bool { return other.ID == peer.ID })
		if at < 0 {
			at, sum = len(sum), append(sum, api.JobPeer{ID: peer.ID, Name: peer.Name, Local: peer.Local})
		}
		total := &sum[at]
		if running {
			total.Slots, total.Running = total.Slots+peer.Slots, total.Running+peer.Running
		}
		if peer.Gridlets+peer.Running > 0 || total.Gridlets+total.Running == 0 {
			total.Why = peer.Why
		}
		total.Offered = max(total.Offered, peer.Offered)
		total.Gridlets += peer.Gridlets
		total.Units += peer.Units
		total.Seconds += peer.Seconds
		total.SlotSeconds += peer.SlotSeconds
		total.BytesSent += peer.BytesSent
		total.BytesReceived += peer.BytesReceived
	}
	return sum
}
