"""Runs in Blender on the submitter. A render engine that only loads the strips leaves all the rest to Blender's own pipeline."""
import json
import os
import re
import struct
import sys

import bpy

real, result, strips = json.loads(sys.argv[-1])


class Strips(bpy.types.RenderEngine):
    bl_idname = bl_label = "ZING_STRIPS"
    finished = False

    def render(self, _):
        bottom = 0
        for path in strips:
            with open(path, "rb") as file:
                header = file.read(1 << 16)
                file.seek(-8, os.SEEK_END)
                skip, rows = struct.unpack("<II", file.read())
            part = self.begin_result(0, bottom, self.resolution_x, rows)
            part.layers[0].load_from_file(os.path.abspath(path), x=0, y=skip)
            self.end_result(part)
            bottom += rows
        for field in re.finditer(rb"(cycles\.[^\0]+)\0string\0(....)", header, re.DOTALL):
            value = header[field.end():][:int.from_bytes(field[2], "little")]
            self.get_result().stamp_data_add_field(field[1].decode(), value.decode())
        Strips.finished = bottom == self.resolution_y


def frame_written(scene, *_):
    """Blender ignores an error here or in the engine, and the join then fails for want of a result."""
    path = scene.render.frame_path(frame=scene.frame_current)
    assert Strips.finished
    restore_name(path, real)
    os.replace(path, result)


bpy.utils.register_class(Strips)
bpy.context.scene.render.engine = Strips.bl_idname
bpy.app.handlers.render_write.append(frame_written)
