package sandbox

// restartCall can do nothing here: this kernel's do_signal keeps the call's error where a tracer can't change it.
func restartCall(int) {}
