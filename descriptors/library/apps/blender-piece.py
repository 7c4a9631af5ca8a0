"""Runs in Blender before a piece's frames. Outside a view, the submitter's files lie under zing-tree, at their own paths."""
import itertools
import os
import struct
import sys

import bpy

scene, data = bpy.context.scene, bpy.data
prefix = os.environ.get("ZING_PREFIX", "")
tree, work = "" if prefix else os.path.abspath("zing-tree"), os.path.abspath(prefix + "zing-work")
frames, joined = os.path.abspath(prefix + "frames"), os.path.abspath(prefix + "pixels")
# What goes to the join: "all" of each frame, or of a still the first row to render, the first to keep, the first not to keep
# and the first not to render, from the bottom.
rows = os.environ.get("ZING_ROWS", "")
strip = [int(row) for row in rows.split(",") if row.isdigit()]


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


def keep_raw_pixels(render):
    """The join gets the renderer's own numbers, since it maps, dithers and encodes the whole."""
    image = render.image_settings
    image.file_format = "OPEN_EXR"
    image.color_mode, image.color_depth, image.exr_codec, image.color_management, image.use_preview = "RGBA", "32", "ZIP", "FOLLOW_SCENE", False


def render_strip(render):
    height = render.resolution_y * render.resolution_percentage // 100
    render.use_border = render.use_crop_to_border = True
    render.use_compositing = False
    # Blender rounds down.
    render.border_min_x, render.border_max_x = 0, 1
    render.border_min_y, render.border_max_y = (strip[0] + 0.25) / height, min((strip[3] + 0.25) / height, 1)


def redirect_outputs():
    scene.render.filepath, scene.render.use_file_extension = work + "/#######", True
    for number, (node, slot) in enumerate(node_outputs(scene)):
        if slot:
            node.base_path, slot.path = work, f"{number}-#######"
        else:
            node.base_path = f"{work}/{number}-#######"


def pass_to_join(path):
    with open(path, "rb") as source, open(joined, "ab") as file:
        skip, count = (strip[1] - strip[0], strip[2] - strip[1]) if strip else (0, 1 << 30)
        file.write(struct.pack("<QII", os.path.getsize(path), skip, count) + source.read())
    os.remove(path)


def frame_written(scene, *_, done=itertools.count(1)):
    try:
        if rows:
            pass_to_join(scene.render.frame_path(frame=scene.frame_current))
        sizes = []
        for name in os.listdir(work):
            if tree:
                restore_name(f"{work}/{name}", data.filepath[len(tree):])
            os.makedirs(frames, exist_ok=True)
            os.replace(f"{work}/{name}", f"{frames}/{name}")
            sizes.append(f"frames/{name} {os.path.getsize(f'{frames}/{name}')} ")
        print("ZING frames", next(done), "".join(sizes), file=sys.stderr, flush=True)
    except Exception as error:  # Blender would ignore it, and the descriptor rejects this line.
        print("Error: Failed to finish a frame:", error, file=sys.stderr, flush=True)


assert not hasattr(sys, "zing_doubt"), sys.zing_doubt
if tree:
    relocate()
for each in data.scenes:
    each.cycles.device = "CPU"  # As --cycles-device CPU does.
redirect_outputs()
if rows:
    keep_raw_pixels(scene.render)
if seam := [int(frame) for frame in os.environ.get("ZING_SEAM", "").split(",") if frame]:
    print("ZING start", scene_state(seam[0]), file=sys.stderr, flush=True)
    sys.zing_end = lambda: print("ZING end", scene_state(seam[1]), file=sys.stderr, flush=True)
if strip:
    if seam:
        sys.zing_end()
        del sys.zing_end
    render_strip(scene.render)
if os.environ.get("ZING_MISSING") == "0":
    assert not lost_files(), "these were not sent: " + ", ".join(lost_files())
sys.zing_renders = True
bpy.app.handlers.render_write.append(frame_written)
