"""Runs in Blender before a piece's frames. The submitter's files lie under zing-tree, at their own paths."""
import itertools
import os
import struct
import sys

import bpy

tree, data = os.path.abspath("zing-tree"), bpy.data
# For a still: the first row to render, the first to keep, the first not to keep and the first not to render, from the bottom.
strip = [int(row) for row in os.environ.get("ZING_ROWS", "").split(",") if row]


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


def render_strip(render):
    """The strip keeps the renderer's own numbers, since colours are mapped and dithered over the whole image."""
    height = render.resolution_y * render.resolution_percentage // 100
    render.use_border = render.use_crop_to_border = True
    # Blender rounds down.
    render.border_min_x, render.border_max_x = 0, 1
    render.border_min_y, render.border_max_y = (strip[0] + 0.25) / height, min((strip[3] + 0.25) / height, 1)
    image = render.image_settings
    image.file_format = "OPEN_EXR"
    image.color_mode, image.color_depth, image.exr_codec, image.color_management = "RGBA", "32", "ZIP", "FOLLOW_SCENE"


def frame_written(scene, *_, done=itertools.count(1)):
    try:
        path = scene.render.frame_path(frame=scene.frame_current)
        name = "frames/" + os.path.basename(path)
        if strip:
            # Readers ignore what follows an EXR, and the join learns from it which rows to keep.
            name = "strip.exr"
            with open(path, "ab") as file:
                file.write(struct.pack("<II", strip[1] - strip[0], strip[2] - strip[1]))
        else:
            restore_name(path, data.filepath[len(tree):])
            os.makedirs("frames", exist_ok=True)
        os.replace(path, name)
        print("ZING frames", next(done), name, os.path.getsize(name), file=sys.stderr, flush=True)
    except Exception as error:  # Blender would ignore it, and the descriptor rejects this line.
        print("Error: Failed to finish a frame:", error, file=sys.stderr, flush=True)


assert not hasattr(sys, "zing_doubt"), sys.zing_doubt
relocate()
for scene in data.scenes:
    scene.cycles.device = "CPU"  # As --cycles-device CPU does.
if strip:
    render_strip(bpy.context.scene.render)
if os.environ["ZING_MISSING"] == "0":
    assert not lost_files(), "these were not sent: " + ", ".join(lost_files())
bpy.app.handlers.render_write.append(frame_written)
