"""Comes before the scripts of a piece and of a join."""
import os
import struct
import zlib

import bpy


def rename_in_png(image, here, there):
    def chunk(path):
        body = b"tEXtFile\0" + path
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    return image.replace(chunk(here), chunk(there), 1)


def rename_in_jpeg(image, here, there):
    for end in b"", b"\0":
        def comment(path):
            body = b"Blender:File:" + path + end
            return b"\xff\xfe" + struct.pack(">H", len(body) + 2) + body
        image = image.replace(comment(here), comment(there), 1)
    return image


def rename_in_exr(image, here, there):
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


def restore_name(path, real):
    """Blender records the path of the .blend file in each frame."""
    here, there = os.fsencode(bpy.data.filepath), os.fsencode(real)
    with open(path, "rb") as file:
        image = file.read()
    if here not in image:
        return
    for magic, rename in (b"\x89PNG", rename_in_png), (b"\xff\xd8", rename_in_jpeg), (b"v/1\x01", rename_in_exr):
        if image.startswith(magic):
            image = rename(image, here, there)
    if here in image:
        raise ValueError("this format's metadata can't be edited")
    with open(path, "wb") as file:
        file.write(image)
