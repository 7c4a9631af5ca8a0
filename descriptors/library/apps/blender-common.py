"""Comes before the scripts of the survey and of a piece."""
import os
import struct
import zlib

import bpy


def compositor_of(scene):
    if hasattr(scene, "compositing_node_group"):  # Blender 5
        return scene.compositing_node_group
    return scene.node_tree if scene.use_nodes else None


def node_outputs(scene):
    """The files that the compositor writes for each frame, as a File Output node and its slot. A multilayer file has no slot."""
    tree = scene.render.use_compositing and compositor_of(scene)
    for node in tree.nodes if tree and bpy.app.version < (5, 0) else []:
        if node.bl_idname == "CompositorNodeOutputFile" and not node.mute and any(socket.is_linked for socket in node.inputs):
            if node.format.file_format == "OPEN_EXR_MULTILAYER":
                yield node, None
            else:
                yield from ((node, slot) for slot, socket in zip(node.file_slots, node.inputs) if socket.is_linked)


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
