"""Comes before the user's own Python. That runs once in each piece, so it may change the scene and nothing else."""
import os
import sys

import bpy

own = tuple(os.path.abspath(path) for path in (os.environ.get("ZING_PREFIX"), bpy.app.tempdir) if path) + ("/dev/null", "/dev/std")


def refuse(why):
    print("a script or add-on " + why, file=sys.stderr, flush=True)
    os._exit(1)


def check_write(path):
    if not isinstance(path, int) and not (path := os.path.abspath(os.fsdecode(path))).startswith(own) and "/__pycache__" not in path:
        refuse("writes " + path)


def audit(event, args):
    if (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) or event == "os.mkdir" and not os.path.exists(args[0])
            or event in ("os.remove", "os.rmdir", "os.rename", "os.truncate", "os.chmod", "os.utime", "sqlite3.connect")):
        check_write(args[0])
    elif event in ("os.link", "os.symlink"):
        check_write(args[1])
    elif event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork"):
        refuse("starts a program")
    elif event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        refuse("uses the network")


@bpy.app.handlers.persistent
def zing_refuse_render(*_):
    if not hasattr(sys, "zing_renders"):
        refuse("renders by itself")


sys.addaudithook(audit)
# Blender goes on after an error in a handler, and that may be one that only a piece meets.
sys.excepthook = lambda kind, error, _: refuse(f"fails with {kind.__name__}: {error}")
bpy.app.handlers.render_init.append(zing_refuse_render)
