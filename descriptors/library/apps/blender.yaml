version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0', covers: Blender 3.4}
app:
  name: blender
  summary: Renders a Cycles animation by frames.
  form:
    title: Blender
    about: Render animations with Cycles
    icon: scene
    install: Install the blender package, or see blender.org.
    accepts: [blend]
    presets:
      - name: Render the animation
        about: Every frame as a PNG, in a new folder.
        output: '{stem(file)}-frames'
        run: [blender, -b, '{file}', -o, '{output}/####', -F, PNG, -a]
  syntax: word
  options:
    background: [-b, --background]
    animate: {names: [-a, --render-anim], only: user}
    picked: {names: [-f, --render-frame], value: '\d+(\.\.\d+)?(,\d+(\.\.\d+)?)*', repeat: true}
    relocate: {names: [--python-expr], value: 'import os; exec\(os\.environ\["ZING_RELOCATE"\]\)', only: piece}
    strict: {names: [--python-exit-code], value: '1', only: piece}
    span: {names: [-s, --frame-start, -e, --frame-end, -j, --frame-jump], value: '\d+'}
    choice: {names: [-S, --scene, -E, --engine, -F, --render-format], value: '[^-].*'}
    extension: {names: [-x, --use-extension], value: '[01]'}
    cores: {names: [-t, --threads], value: '\d+'}
    switch: [-noaudio, --factory-startup, -Y, --disable-autoexec]
    device: {names: [--cycles-device], value: CPU, only: user}
    rest: {names: [--], only: user}
    target: {names: [-o, --render-output], role: output}
    help: {names: [-h, --help, -v, --version], only: user}
  operands:
    blend: {role: input, value: '(?i).+\.blend'}
  let:
    settings: 'map(filter(parsed, .key in ["span", "choice", "extension", "switch", "target"]), .key == "target" ? [.name, .value] : .words)'
    # Blender reads its libraries only once it may, so the survey is repeated until it finds no new one.
    survey:
      repeat: true
      read: '[blend, previous?.libraries ?? []]'
      pick: '(?m)^ZING (.*)'
      as: json
      run:
        - blender
        - -b
        - -noaudio
        - '{absolute(blend)}'
        - '{settings}'
        - --python-expr
        - |
          import bpy, json, os, re
          scene, data = bpy.context.scene, bpy.data
          render, doubts, files, series, libraries = scene.render, [], [], [], []
          def where(path, owner):
              return os.path.normpath(bpy.path.abspath(path, library=owner.library))
          def doubt(condition, why):
              if condition: doubts.append(why)
          def numbered(path):
              stem, ending = re.match(r"(.*?)(?:\d+|<\w+>)(\D*)$", os.path.basename(path)).groups()
              series.append([os.path.dirname(path), re.escape(stem) + r"[\duv_]+" + re.escape(ending)])

          doubt(render.engine != "CYCLES", "only Cycles renders without a display")
          doubt(render.engine == "CYCLES" and scene.cycles.device != "CPU", "the scene renders on a graphics card")
          doubt(render.engine == "CYCLES" and scene.cycles.shading_system, "the scene uses shader scripts")
          doubt(render.is_movie_format, "the output is one movie file")
          doubt(render.use_multiview or render.image_settings.use_preview and "EXR" in render.image_settings.file_format, "a frame has several files")
          doubt(render.use_stamp, "times and names are stamped into the frames")
          doubt(render.use_sequencer and scene.sequence_editor and len(scene.sequence_editor.sequences_all), "the scene uses the sequencer")
          doubt(render.use_freestyle, "Freestyle runs scripts")
          doubt(any(text.use_module for text in data.texts), "the file holds scripts")
          for tree in [s.node_tree for s in data.scenes if s.use_nodes] + list(data.node_groups):
              for node in tree.nodes:
                  doubt(node.bl_idname == "CompositorNodeOutputFile", "the compositor writes files of its own")
                  doubt(re.search("Simulation|Bake|Import", node.bl_idname), "geometry nodes simulate, bake or import")
          for owner in data.user_map():
              for holder in owner, getattr(owner, "node_tree", None):
                  for curve in getattr(getattr(holder, "animation_data", None), "drivers", []):
                      doubt(curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression, "a driver runs Python")

          def baked(cache, owner):
              doubt(not cache.is_baked or cache.use_external, "the simulation of " + owner.name + " is not baked")
              if cache.use_disk_cache:
                  home = where(owner.library.filepath, owner.library) if owner.library and cache.use_library_path else data.filepath
                  name = os.path.splitext(os.path.basename(home))[0]
                  stem = cache.name or owner.name.encode().hex().upper()
                  series.append([os.path.join(os.path.dirname(home), "blendcache_" + name), re.escape(stem) + r"_.*\.bphys"])
          if scene.rigidbody_world and scene.rigidbody_world.enabled and scene.rigidbody_world.collection:
              baked(scene.rigidbody_world.point_cache, scene)
          for thing in data.objects:
              for system in thing.particle_systems:
                  if system.settings.type == "EMITTER" or system.use_hair_dynamics: baked(system.point_cache, thing)
              for modifier in thing.modifiers:
                  if modifier.type in ("CLOTH", "SOFT_BODY"): baked(modifier.point_cache, thing)
                  doubt(modifier.type in ("DYNAMIC_PAINT", "MESH_CACHE") or modifier.type == "OCEAN" and modifier.is_cached,
                        "the cache of " + thing.name + " can't travel")
                  if modifier.type == "FLUID" and modifier.fluid_type == "DOMAIN":
                      domain = modifier.domain_settings
                      doubt(not domain.has_cache_baked_data or domain.cache_type == "REPLAY", "the fluid of " + thing.name + " is not baked")
                      doubt(not domain.cache_directory.startswith("//"), "the fluid cache of " + thing.name + " has an absolute path")
                      files.append(where(domain.cache_directory, thing))

          for library in data.libraries:
              if not library.packed_file: libraries.append(os.path.normpath(bpy.path.abspath(library.filepath)))
          for kind in data.images, data.movieclips, data.fonts, data.volumes, data.cache_files:
              for item in kind:
                  source = getattr(item, "source", "FILE")
                  if getattr(item, "packed_file", None) or source in ("GENERATED", "VIEWER") or item.filepath in ("", "<builtin>"): continue
                  if item.users <= item.use_fake_user: continue
                  doubt(not item.filepath.startswith(("/", "\\")), item.filepath + " depends on the current folder")
                  path = where(item.filepath.replace("\\", "/"), item)
                  if (source in ("SEQUENCE", "TILED") or getattr(item, "is_sequence", False)) and re.search(r"\d|<", os.path.basename(path)): numbered(path)
                  else: files.append(path)
          for owner in data.user_map():
              for node in getattr(getattr(owner, "node_tree", owner), "nodes", []):
                  if node.bl_idname == "ShaderNodeTexIES" and node.mode == "EXTERNAL":
                      doubt(not node.filepath.startswith("//"), node.filepath + " has an absolute path")
                      files.append(where(node.filepath, owner))

          picked = {toJSON(picked)}
          frames = [n for part in ",".join(picked).split(",") if part for ends in [part.split("..")] for n in range(int(ends[0]), int(ends[-1]) + 1)]
          frames = frames or list(range(scene.frame_start, scene.frame_end + 1, scene.frame_step))
          doubt(not frames or min(frames) < 0, "the frames are not a plain range")
          print("\nZING", json.dumps(dict(
              doubts=doubts, files=files, series=series, libraries=sorted(libraries), frames=frames[:100001],
              paths=[render.frame_path(frame=n) for n in frames[:100001]], ending=render.file_extension, overwrite=render.use_overwrite,
              samples=render.resolution_x * render.resolution_y * (render.resolution_percentage / 100) ** 2
                  * (min(scene.cycles.samples, 256) if render.engine == "CYCLES" else 0),
              pixels=render.resolution_x * render.resolution_y)))
    needed: 'concat(survey.libraries, survey.files)'
    missing: 'concat(filter(needed, !exists(#)), map(filter(survey.series, len(glob(#[0], #[1])) == 0), #[0]))'
  # One frame can't be shared, and needs no survey.
  small: >-
    let opens = findLast(parsed, .name in ["-s", "--frame-start"]);
    animate ? opens != nil && opens.value == findLast(parsed, .name in ["-e", "--frame-end"])?.value
    : len(picked) == 1 && !(picked[0] matches `[,.]`)
  whole:
    - {when: help, why: blender only prints its help or version, fails: true}
    - {when: '!background || blend == "" || animate == (len(picked) > 0)', why: 'only a render with -b, and either -a or -f, is shared out'}
    # Blender acts on each argument as it comes to it.
    - when: >-
        let loaded = findIndex(parsed, .key == "blend");
        let acts = findIndex(parsed, .key in ["animate", "picked"]);
        acts < loaded || count(parsed, .key == "animate") > 1
        || any(parsed[:loaded], .key in ["span", "choice", "extension", "target"])
        || any(parsed[acts:], .key not in ["animate", "picked", "cores", "background", "rest", "device"])
        || any(parsed[:acts], .key in ["rest", "device"]) || any(parsed[findIndex(parsed, .key == "rest") ?? len(parsed):], .key in ["animate", "picked"])
      why: an option comes before the file, or after the render
    - {when: 'any(["OCIO", "BLENDER_USER_SCRIPTS", "BLENDER_SYSTEM_SCRIPTS", "BLENDER_SYSTEM_DATAFILES"], env(#) != "")', why: the environment holds further settings}
    - {when: len(missing) > 0, why: 'the scene needs {missing[0]}, which is missing; restore it, or run blender without zing to render regardless', error: true}
    - {when: len(survey.doubts) > 0, why: '{survey.doubts[0]}'}
    - {when: len(survey.frames) > 100000, why: 'there are more than 100,000 frames'}
    - {when: '!survey.overwrite && any(survey.paths, exists(#))', why: the scene skips frames that exist}
  threaded: cores != "1"
  shared:
    # The tree is kept, so that relative paths hold.
    - files: 'concat([absolute(blend)], needed, flatten(map(survey.series, glob(#[0], #[1]))))'
      as: tree{file}
  progress: '^ZING frames (\d+)'
  reject: '^Error: (Out of|System is out of|Failed)'
  split:
    - range: len(survey.frames)
      unit: frame
      max_units: 5000
      env:
        # Absolute paths are turned toward the tree that has travelled.
        ZING_RELOCATE: |
          import bpy, itertools, os, sys
          done = itertools.count(1)
          bpy.app.handlers.render_write.append(lambda *_: print("ZING frames", next(done), file=sys.stderr, flush=True))
          tree, data = os.path.abspath("tree"), bpy.data
          def strays(kind):
              return [item for item in kind if item.filepath[:1] == "/" and item.filepath[:2] != "//"
                      and not item.filepath.startswith(tree) and os.path.isdir(os.path.dirname(tree + item.filepath))]
          while strays(data.libraries):
              library = strays(data.libraries)[0]
              library.filepath = tree + library.filepath
              library.reload()
          for kind in data.images, data.movieclips, data.fonts, data.volumes, data.cache_files:
              for item in strays(kind):
                  if not getattr(item, "packed_file", None): item.filepath = tree + item.filepath
          lost = [item.name for item in data.user_map() if getattr(item, "is_missing", False)]
          lost += [image.name for image in data.images
                   if image.source == "FILE" and image.filepath and not image.packed_file and image.users > image.use_fake_user
                   and not os.path.exists(os.path.normpath(bpy.path.abspath(image.filepath.replace("\\", "/"), library=image.library)))]
          assert not lost, "these did not travel: " + ", ".join(lost)
      run:
        - blender
        - -b
        - -noaudio
        - tree{absolute(blend)}
        - '{map(filter(parsed, .key in ["choice", "switch"]), .words)}'
        - --python-exit-code
        - '1'
        - --python-expr
        - import os; exec(os.environ["ZING_RELOCATE"])
        - '{["-t", threads, "-x", "1", "-o", "frames/#######"]}'
        - '{map(filter(parsed, .key == "span"), .words)}'
        - -f
        - '{join(map(survey.frames[from:to], string(int(#))), ",")}'
      goal: to - from
      cost: {seconds: len(survey.frames) * (0.1 + survey.samples * 1.5e-6), startup: 0.7, bytes: len(survey.frames) * survey.pixels * 2}
      outputs:
        - {from: 'frames/{pad(survey.frames[n], 7)}{survey.ending}', to: '{survey.paths[n]}', mkdir: true}
        - {to: '-', merge: concatenate, varies: true}
  compare:
    - {files: '\.(png|tga|bmp)$', pixels: true}
    - {files: '\.(jpg|tif|exr|hdr|webp)$', run: [identify, -format, '%#', '{file}']}
  probe:
    steps:
      - run:
          - blender
          - -b
          - -noaudio
          - --factory-startup
          - -t
          - '1'
          - --python-expr
          - >-
            import bpy; s = bpy.context.scene; r = s.render; r.engine = "CYCLES"; r.resolution_x = r.resolution_y = 8;
            s.cycles.samples = 1; s.cycles.use_denoising = False
          - '{["-o", "probe#", "-F", "BMP", "-f", "1"]}'
        # Pixels may differ in their last bit from one processor to the next, so they are no part of the answer.
        expect: ['(?m)^Blender \d[\d.]+', "Saved: '"]
  examples:
    - name: a linked cube with a texture, both by absolute path
      files:
        make.py: &make |
          import bpy, os, sys
          image = bpy.data.images.new("skin", 8, 8)
          image.generated_type = "COLOR_GRID"
          image.filepath_raw = os.path.abspath("skin.png")
          image.save()
          tree = bpy.data.materials["Material"].node_tree
          texture = tree.nodes.new("ShaderNodeTexImage")
          texture.image = bpy.data.images.load(image.filepath_raw)
          tree.links.new(texture.outputs[0], tree.nodes["Principled BSDF"].inputs[0])
          bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("props.blend"), relative_remap=False)
          bpy.ops.wm.read_factory_settings()
          scene = bpy.context.scene
          scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 2, False
          scene.render.resolution_x, scene.render.resolution_y, scene.frame_end = 32, 24, 9
          with bpy.data.libraries.load(os.path.abspath("props.blend"), link=True) as (there, here):
              here.meshes = ["Cube"]
          cube = bpy.data.objects["Cube"]
          cube.data = here.meshes[0]
          cube.keyframe_insert("rotation_euler", frame=1)
          cube.rotation_euler.z = 1
          cube.keyframe_insert("rotation_euler", frame=9)
          if "cloth" in sys.argv: cube.modifiers.new("cloth", "CLOTH")
          bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("shot.blend"), relative_remap=False)
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py]]
      run: [blender, -b, shot.blend, -o, //frames/f_###, -s, '3', -j, '4', -a]
    - name: a simulation that is not baked
      files: {make.py: *make}
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py, --, cloth]]
      run: [blender, -b, shot.blend, -a]
      whole: true
