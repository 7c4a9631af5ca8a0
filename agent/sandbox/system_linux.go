package sandbox

// systemFolders hold installed software and its settings, and nobody's documents.
var systemFolders = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/gnu/store",
	"/var/cache/fontconfig", "/var/lib/ghostscript", "/var/lib/texmf",
	"/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm/transparent_hugepage",
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// Remedy is what to try if no sandbox works.
const Remedy = "use Linux 5.13 or later with Landlock on, or allow unprivileged user namespaces"
