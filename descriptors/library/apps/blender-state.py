"""Sums up the scene at a frame, which shows whether the user's Python gives the same in any order and in any run."""
import array
import hashlib

import bpy

# These are derived, belong to the editor, or differ between pieces by design.
IGNORED = {"rna_type", "original", "preview", "depsgraph", "tool_settings", "tag", "threads", "threads_mode", "base_path", "file_slots", "bindcode",
           "loop_triangles", "loop_triangle_polygons", "vertex_normals", "polygon_normals", "corner_normals", "id_data", "all_objects", "packed_files", "packed_file"}
EDITOR = ("WindowManager", "Screen", "WorkSpace", "Brush", "Palette")
CODES = {"FLOAT": "f", "INT": "i"}


def plain_value(value):
    if isinstance(value, bpy.types.ID):
        return value.name_full
    if isinstance(value, set):
        return sorted(value)
    if hasattr(value, "items"):
        return [(key, plain_value(item)) for key, item in value.items()]
    if isinstance(value, (str, bytes)) or not hasattr(value, "__len__"):
        return value
    return [plain_value(item) for item in value]


class SceneSum:
    def __init__(self):
        self.sum, self.seen = hashlib.sha256(), set()

    def add(self, value):
        self.sum.update(repr(value).encode(errors="replace"))

    def add_numbers(self, items):
        """Takes a long list of vertices or the like by columns, and reports whether that was all of it."""
        fields = [field for field in items[0].bl_rna.properties if not field.is_readonly]
        if any(field.type in ("POINTER", "STRING") for field in fields):
            return False
        for field in fields:
            count = len(items) * max(getattr(field, "array_length", 1), 1)
            if field.type != "ENUM":
                values = array.array(CODES[field.type], [0]) * count if field.type in CODES else [False] * count
                try:
                    items.foreach_get(field.identifier, values)
                except (RuntimeError, TypeError):  # Some fields can be read only one by one.
                    values = repr([plain_value(getattr(item, field.identifier)) for item in items]).encode()
                self.sum.update(bytes(values))
        return True

    def follow(self, item):
        if item is None or isinstance(item, bpy.types.ID) and not item.is_embedded_data:
            self.add(item and item.name_full)
        elif (key := (item.as_pointer(), item.bl_rna.identifier)) not in self.seen:
            self.seen.add(key)
            self.walk(item)

    def walk(self, owner):
        for field in owner.bl_rna.properties:
            name = field.identifier
            if name in IGNORED or name == "filepath" and isinstance(owner, bpy.types.RenderSettings):
                continue
            if name == "pixels":
                if owner.is_dirty:
                    values = array.array("f", [0]) * len(owner.pixels)
                    owner.pixels.foreach_get(values)
                    self.sum.update(values)
            elif field.type == "POINTER":
                self.follow(getattr(owner, name))
            elif field.type == "COLLECTION":
                items = getattr(owner, name)
                self.add(len(items))
                if len(items) < 16 or items[0] is None or not self.add_numbers(items):
                    for item in items:
                        self.follow(item)
            elif not field.is_readonly:
                self.add(plain_value(getattr(owner, name)))
        if isinstance(owner, (bpy.types.ID, bpy.types.NodesModifier, bpy.types.PoseBone)):
            self.add([(key, plain_value(value)) for key, value in owner.items() if key not in owner.bl_rna.properties])


def scene_state(frame):
    bpy.context.scene.frame_set(frame)
    state = SceneSum()
    for block in sorted(bpy.data.user_map(), key=lambda block: (block.bl_rna.identifier, block.name_full)):
        if block.bl_rna.identifier not in EDITOR and getattr(block, "source", "") != "VIEWER":
            state.walk(block)
    return state.sum.hexdigest()
