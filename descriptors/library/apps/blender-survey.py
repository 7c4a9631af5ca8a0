"""Runs in Blender on the submitter. Prints the frames to render, the files that they need, and any reason not to split."""
import array
import json
import os
import re
import shutil
import sys

import bpy

# With no config_roots, Blender runs as it does for the user, with their add-ons and scripts.
picked, config_roots, on_cpu = job
scene, data = bpy.context.scene, bpy.data
render = scene.render
doubts, reasons, scripted, files, series = [], [], [], [], []


def doubt(condition, why):
    if condition:
        doubts.append(why)


def need_view(condition, why, acts=False):
    """Notes why pieces need the user's own Blender and files, and whether that is because Python acts on the scene."""
    if condition:
        reasons.append(why)
        scripted.extend([why] * acts)


def where(path, owner):
    return os.path.normpath(bpy.path.abspath(path.replace("\\", "/"), library=owner.library))


def strips_of(scene):
    editor = scene.sequence_editor
    return editor and (editor.strips_all if hasattr(editor, "strips_all") else editor.sequences_all)


def check_settings():
    # The compositor renders the other scenes whose layers it reads.
    for each in {scene} | {node.scene for node in nodes if node.bl_idname == "CompositorNodeRLayers" and node.scene and compositor_of(scene)}:
        doubt(each.render.engine != "CYCLES", "only Cycles renders without a display")
        doubt(each.cycles.device != "CPU" and not on_cpu or getattr(each.cycles, "denoising_use_gpu", False), "the scene renders on a graphics card")
        doubt(each.cycles.shading_system, "the scene uses shader scripts")
        doubt(getattr(each.cycles, "time_limit", 0), "the scene has a time limit, so a slower machine would take fewer samples")
        doubt(each.render.use_freestyle, "Freestyle runs scripts")
    doubt(compositor_of(scene) and getattr(render, "compositor_device", "CPU") != "CPU", "the compositor runs on a graphics card")
    doubt("{camera" in render.filepath, "the frames are named after their cameras")
    doubt(render.use_multiview or render.image_settings.use_preview and "EXR" in render.image_settings.file_format, "a frame has several files")
    doubt(render.use_stamp, "times and names are stamped into the frames")
    doubt(render.use_stamp_hostname, "the frames record the machine's name")
    doubt(render.use_sequencer and any(strip.type != "SOUND" for strip in strips_of(scene) or []), "the scene uses the sequencer")
    need_view(any(text.use_module for text in data.texts), "the file holds scripts", acts=True)
    for node in nodes:
        if node.bl_idname == "CompositorNodeOutputFile":
            doubt(node.id_data != compositor_of(scene) or bpy.app.version >= (5, 0), f"the files of the node {node.name} can't be foretold")
        doubt(re.search("Simulation|Bake|Import", node.bl_idname), "geometry nodes simulate, bake or import")
    for owner in data.user_map():
        for holder in owner, getattr(owner, "node_tree", None):
            for curve in getattr(getattr(holder, "animation_data", None), "drivers", []):
                need_view(curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression, "a driver runs Python", acts=True)


def check_movie():
    if render.is_movie_format:
        doubt(picked or not can_join() or render.ffmpeg.use_autosplit or any(layer.aovs for layer in scene.view_layers), "this movie can't be made from separate frames")
        doubt(len(frames) * pixels * 10 > 2e10, "the frames of this movie would take over 20 GB of disk; render to images to split")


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
                need_view(not domain.cache_directory.startswith("//"), f"the fluid cache of {thing.name} has an absolute path")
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
            need_view(not item.filepath.startswith(("/", "\\")), item.filepath + " depends on the current folder")
            path = where(item.filepath, item)
            if getattr(item, "source", "") in ("SEQUENCE", "TILED") or getattr(item, "is_sequence", False):
                series.append([os.path.dirname(path), series_pattern(os.path.basename(path))])
            else:
                files.append(path)
            files.extend(where(layer.filepath, item) for layer in getattr(item, "layers", []))
            need_view(any(not layer.filepath.startswith("//") for layer in getattr(item, "layers", [])), f"a layer of {item.name} has an absolute path")
    for owner in data.user_map():
        for node in getattr(getattr(owner, "node_tree", owner), "nodes", []):
            if node.bl_idname == "ShaderNodeTexIES" and node.mode == "EXTERNAL":
                need_view(not node.filepath.startswith("//"), node.filepath + " has an absolute path")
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


def can_join():
    """Whether Blender can make the output from the pieces' raw pixels."""
    return (bpy.app.version < (5, 0) and not render.use_border and render.image_settings.color_management == "FOLLOW_SCENE"
            and not any(thing.type in ("GPENCIL", "GREASEPENCIL") for thing in data.objects)
            and not os.environ.get("OCIO") and not foreign_handlers(("frame_change", "render_", "composite_")))


def composites_only_colour():
    """A strip carries no other pass."""
    return not (render.use_compositing and compositor_of(scene)) or not any(
        re.search("Cryptomatte|OutputFile", node.bl_idname) or node.bl_idname == "CompositorNodeRLayers"
        and (node.scene != scene or any(socket.is_linked for socket in node.outputs[2:])) for node in nodes)


def strip_margin():
    """The rows that a strip needs on each side to equal the whole image, or None if no number would do."""
    cycles = scene.cycles
    layers = [layer for layer in scene.view_layers if layer.use]
    adaptive = cycles.use_adaptive_sampling and cycles.samples > 16
    if (len(layers) != 1 or cycles.use_denoising and layers[0].cycles.use_denoising or getattr(cycles, "use_guiding", False)
            or not can_join() or not composites_only_colour() or layers[0].samples or layers[0].aovs or scene.animation_data
            or render.image_settings.file_format not in ("PNG", "JPEG", "TIFF", "BMP", "TARGA")
            or any(thing.is_shadow_catcher and thing.type != "LIGHT" for thing in data.objects)
            or adaptive and cycles.use_auto_tile and max(width, height) > cycles.tile_size):
        return None
    # Every 16 samples, a noisy pixel keeps its neighbours sampling (adaptive_sampling_filter_y), within one tile.
    return cycles.samples // 16 + 1 if adaptive else 0


def list_node_files():
    """Blender names these as it does frames. This spoils the scene's own output settings."""
    for number, (node, slot) in enumerate(node_outputs(scene)):
        image = slot.format if slot and not slot.use_node_format else node.format
        doubt(not node.base_path or slot and slot.path[:1] in ("", "/") or image.file_format == "JPEG2000" or "EXR" in image.file_format and image.use_preview,
              f"the files of the node {node.name} can't be foretold")
        render.filepath, render.image_settings.file_format = os.path.join(node.base_path, slot.path) if slot else node.base_path, image.file_format
        yield dict(number=number, ending=render.file_extension, paths=[render.frame_path(frame=n) for n in frames])


def foreign_handlers(events):
    """The modules, other than Blender's own, that act on such events."""
    handlers = [handler for event in dir(bpy.app.handlers) if event.startswith(events) for handler in getattr(bpy.app.handlers, event)]
    modules = {str(getattr(handler, "__module__", "")).split(".")[0] for handler in handlers if getattr(handler, "__name__", "") != "zing_refuse_render"}
    return sorted(module for module in modules if not re.fullmatch(r"cycles|pose_library|bpy\w*|bl_(ui|operators|pkg)", module))


def check_preferences():
    """Outside a view, pieces run without the user's preferences, add-ons and start-up scripts."""
    for root in config_roots:
        home = os.path.join(root, "%d.%d" % bpy.app.version[:2])
        if os.path.basename(home) not in os.listdir(root):
            continue
        for folder in home, home + "/config", home + "/config/userpref.blend", home + "/scripts", home + "/scripts/startup":
            need_view(os.path.lexists(folder) and not os.path.exists(folder), folder + " is a link", acts=True)
        startup = home + "/scripts/startup"
        need_view(os.path.isdir(startup) and set(os.listdir(startup)) - {"__pycache__"}, "Blender runs start-up scripts from " + startup, acts=True)
        if os.path.exists(home + "/config/userpref.blend"):
            os.environ["BLENDER_USER_CONFIG"] = home + "/config"
            bpy.ops.wm.read_userpref()
    preferences = bpy.context.preferences
    paths = preferences.filepaths
    need_view(getattr(paths, "script_directories", None) or getattr(paths, "script_directory", None), "the preferences name a folder of scripts", acts=True)
    need_view(preferences.app_template, "the preferences name an application template")
    doubt("cycles" not in preferences.addons, "the Cycles add-on is turned off")
    # Only the add-ons that come with Blender can load here.
    for name in preferences.addons.keys():
        need_view(name not in sys.modules, f"the add-on {name} may change the render")


def colour_files(config):
    """An OpenColorIO configuration, and the tables that it names."""
    with open(config, errors="replace") as file:
        text = file.read()
    search = re.search(r"(?m)^search_path:(.*(?:\n +-.*)*)", text)
    folders = [""] + re.findall(r"[^\s:,\"'\[\]]+", search[1] if search else "")
    tables = set(re.findall(r"\bsrc: *[\"']?([^,}\"'\n]+)", text))
    return [config] + [path for folder in folders for table in tables if os.path.isfile(path := os.path.join(os.path.dirname(config), folder, table))]


def holds_secret(settings, depth=0):
    """Whether an add-on's preferences, or a group within them, have a key or a password filled in."""
    for field in settings.bl_rna.properties if settings is not None and depth < 4 else ():
        if field.identifier == "rna_type" or not settings.is_property_set(field.identifier):
            continue
        value = getattr(settings, field.identifier)
        if field.type == "STRING" and value and (field.subtype == "PASSWORD" or re.search(r"(?i)key|token|secret|passw|auth|licen[cs]e", field.identifier)):
            return True
        groups = value if field.type == "COLLECTION" else [value] if field.type == "POINTER" else []
        if any(holds_secret(group, depth + 1) for group in groups):
            return True
    return False


def own_files():
    """The user's settings and code. Their recent files, their bookmarks and preferences with a secret stay private."""
    home, config = bpy.utils.resource_path("USER"), bpy.utils.user_resource("CONFIG")
    paths = [f"{home}/{name}" for name in ("scripts", "extensions", "datafiles")] + [config + "/startup.blend"]
    if not any(holds_secret(addon.preferences) for addon in bpy.context.preferences.addons):
        paths.append(config + "/userpref.blend")
    for name in bpy.context.preferences.addons.keys():
        module = sys.modules.get(name)
        paths += [*getattr(module, "__path__", []), getattr(module, "__file__", None)]
    # A distribution's Blender takes its Python from the PATH.
    paths += [sys.executable, shutil.which("python%d.%d" % sys.version_info[:2])] + [path for path in sys.path if path.startswith(sys.prefix + "/lib")]
    if os.path.isfile(os.environ.get("OCIO", "")):
        paths += colour_files(os.environ["OCIO"])
    return [path for path in paths + bpy.utils.script_paths() if path and not path.startswith(bpy.utils.resource_path("SYSTEM") or "\0")]


need_view(hasattr(sys, "zing_doubt"), getattr(sys, "zing_doubt", ""), acts=True)
trees = [tree for tree in map(compositor_of, data.scenes) if tree] + list(data.node_groups)
nodes = [node for tree in trees for node in tree.nodes]
frames = [n for part in ",".join(picked).split(",") if part for ends in [part.split("..")] for n in range(int(ends[0]), int(ends[-1]) + 1)]
frames = (frames or list(range(scene.frame_start, scene.frame_end + 1, scene.frame_step)))[:100001]
doubt(not frames or min(frames) < 0, "the frames are not a plain range")
width, height = (side * render.resolution_percentage // 100 for side in (render.resolution_x, render.resolution_y))
pixels = width * height
check_settings()
check_movie()
add_simulations()
add_external_files()
survey = dict(
    doubts=doubts, reasons=reasons, files=files, series=series, essential=essential_files(),
    libraries=sorted(library_path(library) for library in data.libraries if not library.packed_file),
    sounds=[where(sound.filepath, sound) for sound in data.sounds], movie=render.is_movie_format,
    frames=frames, paths=[render.frame_path(frame=n) for n in frames], ending=render.file_extension, overwrite=render.use_overwrite or render.is_movie_format,
    height=height, margin=strip_margin(), pixels=pixels, samples=pixels * min(scene.cycles.samples, 256))
survey["nodes"] = list(list_node_files())
if config_roots is None:
    survey["own"] = own_files()
else:
    check_preferences()  # This comes last, since reading them may disturb the data.
for module in foreign_handlers(("frame_change", "render_", "depsgraph_", "load_post", "composite_", "version_update")):
    need_view(True, f"the add-on {module} may change the render", acts=True)
print("\nZING", json.dumps(dict(survey, scripted=bool(scripted))))
