"""Runs in Blender before a piece's frames. The submitter's files lie under zing-tree, at their own paths."""
import itertools
import os
import struct
import sys
import zlib

import bpy

tree, data = os.path.abspath("zing-tree"), bpy.data
here, there = os.fsencode(data.filepath), os.fsencode(data.filepath[len(tree):])


def outside(kind):
    return [item for item in kind if item.filepath[:1] == "/" and item.filepath[:2] != "//"
            and not item.filepath.startswith(tree) and not getattr(item, "packed_file", None)]


def relocate():
    # A library that is read may name further ones.
    while libraries := [library for library in outside(data.libraries) if os.path.exists(tree + library.filepath)]:
        libraries[0].filepath = tree + libraries[0].filepath
        libraries[0].reload()
    for kind in data.images, data.movieclips, data.fonts, data.volumes, data.cache_files:
        for item in outside(kind):
            item.filepath = tree + item.filepath


def lost_files():
    lost = [item.name for item in data.user_map() if getattr(item, "is_missing", False)]
    return lost + [image.name for image in data.images
                   if image.source == "FILE" and image.filepath and not image.packed_file and image.users > image.use_fake_user
                   and not os.path.exists(os.path.normpath(bpy.path.abspath(image.filepath.replace("\\", "/"), library=image.library)))]


def rename_in_png(image):
    def chunk(path):
        body = b"tEXtFile\0" + path
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    return image.replace(chunk(here), chunk(there), 1)


def rename_in_jpeg(image):
    for end in b"", b"\0":
        def comment(path):
            body = b"Blender:File:" + path + end
            return b"\xff\xfe" + struct.pack(">H", len(body) + 2) + body
        image = image.replace(comment(here), comment(there), 1)
    return image


def rename_in_exr(image):
    def attribute(path):
        return b"File\0string\0" + struct.pack("<I", len(path)) + path
    at, multipart = 8, image[5] & 0x10
    while True:
        while image[at]:
            at = image.index(0, image.index(0, at) + 1) + 1
            at += 4 + struct.unpack_from("<I", image, at)[0]
        at += 1
        if not multipart or not image[at]:
            break
    at += bool(multipart)
    headers = image[:at].replace(attribute(here), attribute(there))
    # The table of offsets that follows ends where the first chunk starts.
    shift, offsets, first = len(headers) - at, [], len(image)
    while at < first:
        offset, = struct.unpack_from("<Q", image, at)
        offsets.append(struct.pack("<Q", offset + shift))
        at, first = at + 8, min(first, offset)
    return headers + b"".join(offsets) + image[at:]


def restore_name(path):
    """Blender records the path of the .blend file in each frame."""
    with open(path, "rb") as file:
        image = file.read()
    if here not in image:
        return
    for magic, rename in (b"\x89PNG", rename_in_png), (b"\xff\xd8", rename_in_jpeg), (b"v/1\x01", rename_in_exr):
        if image.startswith(magic):
            image = rename(image)
    if here in image:
        raise ValueError("this format's metadata can't be edited")
    with open(path, "wb") as file:
        file.write(image)


def frame_written(scene, *_, done=itertools.count(1)):
    try:
        path = scene.render.frame_path(frame=scene.frame_current)
        restore_name(path)
        name = "frames/" + os.path.basename(path)
        os.makedirs("frames", exist_ok=True)
        os.replace(path, name)
        print("ZING frames", next(done), name, os.path.getsize(name), file=sys.stderr, flush=True)
    except Exception as error:  # Blender would ignore it, and the descriptor rejects this line.
        print("Error: Failed to finish a frame:", error, file=sys.stderr, flush=True)


relocate()
if os.environ["ZING_MISSING"] == "0":
    assert not lost_files(), "these were not sent: " + ", ".join(lost_files())
bpy.app.handlers.render_write.append(frame_written)
