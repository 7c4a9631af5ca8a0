"""Runs in Blender on the submitter. A render engine that only loads the pieces' pixels leaves all the rest to Blender's own pipeline."""
import array
import os
import re
import struct
import sys

import bpy

result, pieces = job
scene, work = bpy.context.scene, bpy.app.tempdir
is_movie = scene.render.is_movie_format


def read_images():
    """RenderLayer.load_from_file would multiply the colours by alpha a second time."""
    for piece in pieces:
        with open(piece, "rb") as file:
            while start := file.read(16):
                size, skip, rows = struct.unpack("<QII", start)
                with open(work + "piece.exr", "wb") as copy:
                    copy.write(content := file.read(size))
                image = bpy.data.images.load(copy.name)
                row, values = image.size[0] * 4, array.array("f", [0]) * len(image.pixels)
                image.pixels.foreach_get(values)
                bpy.data.images.remove(image)
                yield content[:1 << 16], values[skip * row:(skip + rows) * row]


def load_frame(*_):
    """Comes before each frame, since an engine may not change the data."""
    Pieces.pixels = array.array("f")
    for Pieces.header, values in images:
        Pieces.pixels += values
        if is_movie:
            break


class Pieces(bpy.types.RenderEngine):
    bl_idname = bl_label = "ZING_PIECES"
    bl_use_postprocess = True
    frames = 0

    def render(self, _):
        whole = self.begin_result(0, 0, self.resolution_x, self.resolution_y)
        assert len(Pieces.pixels) == self.resolution_x * self.resolution_y * 4 and len(whole.layers[0].passes) == 1
        whole.layers[0].passes.foreach_set("rect", Pieces.pixels)
        self.end_result(whole)
        for field in re.finditer(rb"(cycles\.[^\0]+)\0string\0(....)", Pieces.header, re.DOTALL):
            value = Pieces.header[field.end():][:int.from_bytes(field[2], "little")]
            self.get_result().stamp_data_add_field(field[1].decode(), value.decode())
        Pieces.frames += 1


def finish():
    """Blender ignores an error in a handler or an engine."""
    assert Pieces.frames == (len(range(scene.frame_start, scene.frame_end + 1, scene.frame_step)) if is_movie else 1) and not next(images, None)
    name, = os.listdir(result + ".parts")
    os.replace(f"{result}.parts/{name}", result)


assert not hasattr(sys, "zing_doubt"), sys.zing_doubt
result, images = os.path.abspath(result), read_images()
for number, layer in enumerate([layer for layer in scene.view_layers if layer.use]):
    layer.use = number == 0
    for name in layer.bl_rna.properties.keys():
        if name.startswith("use_pass_") and name != "use_pass_combined":
            setattr(layer, name, False)
if is_movie:
    scene.render.use_compositing = False  # The pieces have done that.
bpy.utils.register_class(Pieces)
scene.render.engine, scene.render.filepath, scene.render.use_file_extension = Pieces.bl_idname, result + ".parts/#", True
scene.render.use_placeholder = False
bpy.app.handlers.render_pre.append(load_frame)
sys.zing_end = finish
