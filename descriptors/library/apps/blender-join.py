"""Runs in Blender on the submitter. A render engine that only loads the strips leaves all the rest to Blender's own pipeline."""
import array
import json
import os
import re
import struct
import sys

import bpy

real, result, strips = json.loads(sys.argv[-1])


def read_strip(path):
    """RenderLayer.load_from_file would multiply the colours by alpha a second time."""
    with open(path, "rb") as file:
        header = file.read(1 << 16)
        file.seek(-8, os.SEEK_END)
        skip, rows = struct.unpack("<II", file.read())
    image = bpy.data.images.load(os.path.abspath(path))
    row, values = image.size[0] * 4, array.array("f", [0]) * len(image.pixels)
    image.pixels.foreach_get(values)
    bpy.data.images.remove(image)
    return header, values[skip * row:(skip + rows) * row]


pixels = array.array("f")
for strip in strips:
    header, values = read_strip(strip)
    pixels += values


class Strips(bpy.types.RenderEngine):
    bl_idname = bl_label = "ZING_STRIPS"
    finished = False

    def render(self, _):
        whole = self.begin_result(0, 0, self.resolution_x, self.resolution_y)
        assert len(pixels) == self.resolution_x * self.resolution_y * 4 and len(whole.layers[0].passes) == 1
        whole.layers[0].passes.foreach_set("rect", pixels)
        self.end_result(whole)
        for field in re.finditer(rb"(cycles\.[^\0]+)\0string\0(....)", header, re.DOTALL):
            value = header[field.end():][:int.from_bytes(field[2], "little")]
            self.get_result().stamp_data_add_field(field[1].decode(), value.decode())
        Strips.finished = True


def frame_written(scene, *_):
    """Blender ignores an error here or in the engine, and the join then fails for want of a result."""
    path = scene.render.frame_path(frame=scene.frame_current)
    assert Strips.finished
    restore_name(path, real)
    os.replace(path, result)


assert not hasattr(sys, "zing_doubt"), sys.zing_doubt
for layer in bpy.context.scene.view_layers:
    for name in layer.bl_rna.properties.keys():
        if name.startswith("use_pass_") and name != "use_pass_combined":
            setattr(layer, name, False)
bpy.utils.register_class(Strips)
bpy.context.scene.render.engine = Strips.bl_idname
bpy.app.handlers.render_write.append(frame_written)
