"""Runs in Blender on the submitter. Prints the frames to render, the files that they need, and any reason not to split."""
import array
import json
import os
import re
import sys

import bpy

picked, config_roots, on_cpu = json.loads(sys.argv[-1])
scene, data = bpy.context.scene, bpy.data
render = scene.render
doubts, files, series = [], [], []


def doubt(condition, why):
    if condition:
        doubts.append(why)


def where(path, owner):
    return os.path.normpath(bpy.path.abspath(path.replace("\\", "/"), library=owner.library))


def compositor_of(scene):
    if hasattr(scene, "compositing_node_group"):  # Blender 5
        return scene.compositing_node_group
    return scene.node_tree if scene.use_nodes else None


def strips_of(scene):
    editor = scene.sequence_editor
    return editor and (editor.strips_all if hasattr(editor, "strips_all") else editor.sequences_all)


def check_settings():
    trees = [tree for tree in map(compositor_of, data.scenes) if tree] + list(data.node_groups)
    nodes = [node for tree in trees for node in tree.nodes]
    # The compositor renders the other scenes whose layers it reads.
    for each in {scene} | {node.scene for node in nodes if node.bl_idname == "CompositorNodeRLayers" and node.scene and compositor_of(scene)}:
        doubt(each.render.engine != "CYCLES", "only Cycles renders without a display")
        doubt(each.cycles.device != "CPU" and not on_cpu or getattr(each.cycles, "denoising_use_gpu", False), "the scene renders on a graphics card")
        doubt(each.cycles.shading_system, "the scene uses shader scripts")
        doubt(getattr(each.cycles, "time_limit", 0), "the scene has a time limit, so a slower machine would take fewer samples")
        doubt(each.render.use_freestyle, "Freestyle runs scripts")
    doubt(compositor_of(scene) and getattr(render, "compositor_device", "CPU") != "CPU", "the compositor runs on a graphics card")
    doubt(render.is_movie_format, "the output is one movie file")
    doubt(render.use_multiview or render.image_settings.use_preview and "EXR" in render.image_settings.file_format, "a frame has several files")
    doubt(render.use_stamp, "times and names are stamped into the frames")
    doubt(render.use_stamp_hostname, "the frames record the machine's name")
    doubt(render.use_sequencer and strips_of(scene), "the scene uses the sequencer")
    doubt(any(text.use_module for text in data.texts), "the file holds scripts")
    for node in nodes:
        doubt(node.bl_idname == "CompositorNodeOutputFile", "the compositor writes files of its own")
        doubt(re.search("Simulation|Bake|Import", node.bl_idname), "geometry nodes simulate, bake or import")
    for owner in data.user_map():
        for holder in owner, getattr(owner, "node_tree", None):
            for curve in getattr(getattr(holder, "animation_data", None), "drivers", []):
                doubt(curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression, "a driver runs Python")


def add_point_cache(cache, owner):
    doubt(not cache.is_baked or cache.use_external, f"the simulation of {owner.name} is not baked")
    if cache.use_disk_cache:
        home = where(owner.library.filepath, owner.library) if owner.library and cache.use_library_path else data.filepath
        name = os.path.splitext(os.path.basename(home))[0]
        stem = cache.name or owner.name.encode().hex().upper()
        series.append([os.path.join(os.path.dirname(home), "blendcache_" + name), re.escape(stem) + r"_.*\.bphys"])


def add_simulations():
    bodies = scene.rigidbody_world
    if bodies and bodies.enabled and bodies.collection:
        add_point_cache(bodies.point_cache, scene)
    for thing in data.objects:
        for system in thing.particle_systems:
            if system.settings.type == "EMITTER" or system.use_hair_dynamics:
                add_point_cache(system.point_cache, thing)
        for modifier in thing.modifiers:
            if modifier.type in ("CLOTH", "SOFT_BODY"):
                add_point_cache(modifier.point_cache, thing)
            cached = modifier.type in ("DYNAMIC_PAINT", "MESH_CACHE") or modifier.type == "OCEAN" and modifier.is_cached
            doubt(cached, f"the cache of {thing.name} can't be sent")
            if modifier.type == "FLUID" and modifier.fluid_type == "DOMAIN":
                domain = modifier.domain_settings
                doubt(not domain.has_cache_baked_data or domain.cache_type == "REPLAY", f"the fluid of {thing.name} is not baked")
                doubt(not domain.cache_directory.startswith("//"), f"the fluid cache of {thing.name} has an absolute path")
                files.append(where(domain.cache_directory, thing))


def series_pattern(name):
    """Follows BLI_path_sequence_decode: the frame number is the last before the extension."""
    parts = re.split("<UDIM>|<UVTILE>", name)
    if len(parts) > 1:
        return r"(?:\d+|u\d+_v\d+)".join(map(re.escape, parts))
    stem, extension = os.path.splitext(name)
    numbered = re.fullmatch(r"(.*?)(?:[0-9]+|#+)([^0-9#]*)", stem)
    head, tail = numbered.groups() if numbered else (stem, "")
    return re.escape(head) + r"-?\d*" + re.escape(tail + extension)


def is_external(item):
    return not getattr(item, "packed_file", None) and getattr(item, "source", "") not in ("GENERATED", "VIEWER") and item.filepath not in ("", "<builtin>")


def add_external_files():
    for kind in data.images, data.movieclips, data.fonts, data.volumes, data.cache_files:
        for item in kind:
            if not is_external(item) or item.users <= item.use_fake_user:
                continue
            doubt(not item.filepath.startswith(("/", "\\")), item.filepath + " depends on the current folder")
            path = where(item.filepath, item)
            if getattr(item, "source", "") in ("SEQUENCE", "TILED") or getattr(item, "is_sequence", False):
                series.append([os.path.dirname(path), series_pattern(os.path.basename(path))])
            else:
                files.append(path)
            files.extend(where(layer.filepath, item) for layer in getattr(item, "layers", []))
            doubt(any(not layer.filepath.startswith("//") for layer in getattr(item, "layers", [])), f"a layer of {item.name} has an absolute path")
    for owner in data.user_map():
        for node in getattr(getattr(owner, "node_tree", owner), "nodes", []):
            if node.bl_idname == "ShaderNodeTexIES" and node.mode == "EXTERNAL":
                doubt(not node.filepath.startswith("//"), node.filepath + " has an absolute path")
                files.append(where(node.filepath, owner))


def rendered_objects(layer):
    if not layer.exclude and not layer.collection.hide_render:
        yield from (thing for thing in layer.collection.objects if not thing.hide_render)
        for child in layer.children:
            yield from rendered_objects(child)


def materials_of(thing):
    slots = thing.material_slots
    if thing.type != "MESH":
        return [slot.material for slot in slots[:1]]
    indices = array.array("i", [0]) * len(thing.data.polygons)
    thing.data.polygons.foreach_get("material_index", indices)
    return [slots[index].material for index in set(indices) if index < len(slots)]


def linked_images(tree):
    """The images that reach a shader's output. Nothing inside a node group counts."""
    output = tree and tree.get_output_node("CYCLES")
    sources = {}
    for link in tree.links if output else []:
        if not link.is_muted and not link.from_node.mute:
            sources.setdefault(link.to_node, []).append(link.from_node)
    waiting = [output]
    while waiting:
        for node in sources.pop(waiting.pop(), []):
            waiting.append(node)
            if getattr(node, "image", None):
                yield node.image


def essential_files():
    """Those that the render surely shows. Any other may be missing, as it may for Blender."""
    things = {thing for layer in scene.view_layers if layer.use for thing in rendered_objects(layer.layer_collection)}
    shaders = {material for thing in things for material in materials_of(thing)} | {scene.world}
    used = things | shaders | {thing.data for thing in things} | {thing.instance_collection for thing in things}
    used |= {image for shader in shaders if shader and shader.use_nodes for image in linked_images(shader.node_tree)}
    paths = {library_path(item.library) for item in used if item and item.library and not item.library.packed_file}
    return sorted(paths | {where(item.filepath, item) for item in used if isinstance(item, bpy.types.Image) and item.source == "FILE" and is_external(item)})


def library_path(library):
    return os.path.normpath(bpy.path.abspath(library.filepath))


def strip_margin():
    """The rows that a strip needs on each side to equal the whole image, or None if no number would do."""
    cycles, image = scene.cycles, render.image_settings
    layers = [layer for layer in scene.view_layers if layer.use]
    adaptive = cycles.use_adaptive_sampling and cycles.samples > 16
    if (len(layers) != 1 or cycles.use_denoising and layers[0].cycles.use_denoising or getattr(cycles, "use_guiding", False)
            or render.use_border or render.use_compositing and compositor_of(scene) or data.libraries or image.color_management != "FOLLOW_SCENE"
            or image.file_format not in ("PNG", "JPEG", "TIFF", "BMP", "TARGA") or bpy.app.version >= (5, 0)
            or any(thing.type in ("GPENCIL", "GREASEPENCIL") for thing in data.objects) or layers[0].samples or scene.animation_data
            or any(thing.is_shadow_catcher and thing.type != "LIGHT" for thing in data.objects)
            or adaptive and cycles.use_auto_tile and max(width, height) > cycles.tile_size):
        return None
    # Every 16 samples, a noisy pixel keeps its neighbours sampling (adaptive_sampling_filter_y), within one tile.
    return cycles.samples // 16 + 1 if adaptive else 0


def check_user_code():
    """Pieces run without the user's preferences, add-ons and start-up scripts, so none may take part in the render."""
    for root in config_roots:
        home = os.path.join(root, "%d.%d" % bpy.app.version[:2])
        if os.path.basename(home) not in os.listdir(root):
            continue
        for folder in home, home + "/config", home + "/config/userpref.blend", home + "/scripts", home + "/scripts/startup":
            doubt(os.path.lexists(folder) and not os.path.exists(folder), folder + " is a link to settings that can't be checked")
        startup = home + "/scripts/startup"
        doubt(os.path.isdir(startup) and set(os.listdir(startup)) - {"__pycache__"}, "Blender runs start-up scripts from " + startup)
        if os.path.exists(home + "/config/userpref.blend"):
            os.environ["BLENDER_USER_CONFIG"] = home + "/config"
            bpy.ops.wm.read_userpref()
    preferences = bpy.context.preferences
    paths = preferences.filepaths
    doubt(getattr(paths, "script_directories", None) or getattr(paths, "script_directory", None), "the preferences name a folder of scripts")
    doubt(preferences.app_template, "the preferences name an application template")
    doubt("cycles" not in preferences.addons, "the Cycles add-on is turned off")
    # Only the add-ons that come with Blender can load here, and so show their handlers.
    for name in preferences.addons.keys():
        doubt(name not in sys.modules, f"the add-on {name} may change the render")
    for event in dir(bpy.app.handlers):
        if event.startswith(("frame_change", "render_", "depsgraph_", "load_post", "composite_", "version_update")):
            for handler in getattr(bpy.app.handlers, event):
                module = handler.__module__.split(".")[0]
                doubt(not re.fullmatch(r"cycles|pose_library|bpy\w*|bl_(ui|operators|pkg)", module), f"the add-on {module} may change the render")


doubt(hasattr(sys, "zing_doubt"), getattr(sys, "zing_doubt", ""))
check_settings()
add_simulations()
add_external_files()
frames = [n for part in ",".join(picked).split(",") if part for ends in [part.split("..")] for n in range(int(ends[0]), int(ends[-1]) + 1)]
frames = (frames or list(range(scene.frame_start, scene.frame_end + 1, scene.frame_step)))[:100001]
doubt(not frames or min(frames) < 0, "the frames are not a plain range")
width, height = (side * render.resolution_percentage // 100 for side in (render.resolution_x, render.resolution_y))
pixels = width * height
survey = dict(
    doubts=doubts, files=files, series=series, essential=essential_files(),
    libraries=sorted(library_path(library) for library in data.libraries if not library.packed_file),
    frames=frames, paths=[render.frame_path(frame=n) for n in frames], ending=render.file_extension, overwrite=render.use_overwrite,
    height=height, margin=strip_margin(), pixels=pixels, samples=pixels * min(scene.cycles.samples, 256))
# This comes last, since reading the preferences may disturb the data.
check_user_code()
print("\nZING", json.dumps(survey))
