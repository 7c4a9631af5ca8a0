package sandbox

import "sync"

// spares are guests' boxes whose launchers have started and wait for a Config.
var spares struct {
	sync.Mutex
	boxes []*Box
}

// KeepSpares starts or ends launchers until count of them wait for guests. Starting one is half of what
// a box costs, and a short job would wait for it. Call it only once Check has passed, and with 0 at the end.
func KeepSpares(count int) {
	spares.Lock()
	defer spares.Unlock()
	for len(spares.boxes) > count {
		_ = popSpare().Close() // It has no files yet, so nothing can be left behind.
	}
	mode := ModeNamespaces
	if namespacesDenied.Load() {
		mode = ModeLandlock
	}
	for len(spares.boxes) < count {
		box, err := launchBox(kind{Mode: mode}, true)
		if err != nil {
			return // Start will try again, and report it.
		}
		spares.boxes = append(spares.boxes, box)
	}
}

func takeSpare() *Box {
	spares.Lock()
	defer spares.Unlock()
	if len(spares.boxes) == 0 {
		return nil
	}
	return popSpare()
}

func popSpare() *Box {
	box := spares.boxes[0]
	spares.boxes = spares.boxes[1:]
	return box
}
