version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.2', covers: Blender 3.4}
app:
  name: blender
  summary: Renders a Cycles animation or movie by frames, and a still by strips.
  form:
    title: Blender
    about: Render animations with Cycles
    icon: scene
    install: Install the blender package, or see blender.org.
    accepts: [blend]
    presets:
      - name: Render the animation
        task: Render a scene
        about: Every frame as a PNG, in a new folder.
        output: '{stem(file)}-frames'
        run: [blender, -b, '{file}', -o, '{output}/####', -F, PNG, -a]
  syntax: word
  options:
    background: [-b, --background]
    animate: {names: [-a, --render-anim], only: user}
    picked: {names: [-f, --render-frame], value: '\d+(\.\.\d+)?(,\d+(\.\.\d+)?)*', repeat: true}
    script: {names: [--python-expr], value: 'import os; exec\(os\.environ\["ZING_(PIECE|SETTINGS)"\]\)', only: piece}
    # Outside a view, the user's Python never reaches a piece as code: blender-settings.py interprets it.
    code: {names: [--python-expr], value: '.*', only: user}
    codeFile: {names: [-P, --python], role: side, only: user}
    pieceCode: {names: [--], value: 'zing-scripts:[A-Za-z0-9+/=]+', only: piece}
    addOns: {names: [--addons], value: '[\w.,-]+', only: user}
    # A file needs a view if it has anything that this would run.
    trust: {names: [-y, --enable-autoexec], only: user}
    strict: {names: [--python-exit-code], value: '\d+'}
    span: {names: [-s, --frame-start, -e, --frame-end, -j, --frame-jump], value: '\d+'}
    choice: {names: [-S, --scene, -E, --engine, -F, --render-format], value: '[^-].*'}
    extension: {names: [-x, --use-extension], value: '[01]'}
    cores: {names: [-t, --threads], value: '\d+'}
    switch: [-noaudio, --factory-startup, -Y, --disable-autoexec]
    rest: {names: [--], rest: true, only: user}
    target: {names: [-o, --render-output], role: output}
    help: {names: [-h, --help, -v, --version], only: user}
  operands:
    blend: {role: input, value: '(?i).+\.blend'}
  scripts:
    commonScript: blender-common.py
    surveyScript: blender-survey.py
    settingsScript: blender-settings.py
    guardScript: blender-guard.py
    stateScript: blender-state.py
    pieceScript: blender-piece.py
    joinScript: blender-join.py
  let:
    configRoots: >-
      any(parsed, .name == "--factory-startup") ? [] : filter([
      (env("XDG_CONFIG_HOME") != "" ? env("XDG_CONFIG_HOME") : env("HOME") + "/.config") + "/blender",
      env("HOME") + "/Library/Application Support/Blender", env("APPDATA") + "/Blender Foundation/Blender"], exists(#))
    tail: 'find(parsed, .key == "rest")?.typed ?? []'
    onCPU: 'join(tail, " ") matches `(^| )--cycles-device[ =]CPU( |$)`'
    codes: 'filter(parsed, .key in ["code", "codeFile"])'
    codeWord: '"zing-scripts:" + toBase64(toJSON(map(codes, .key == "code" ? .value : read(.value))))'
    steps: 'filter(parsed, .key in ["span", "choice", "extension", "switch", "target", "code", "codeFile"])'
    settings: 'map(steps, .key startsWith "code" ? ["--python-expr", settingsScript] : .typed)'
    pieceSettings: >-
      map(filter(steps, .key not in ["extension", "target"]),
      .key startsWith "code" ? ["--python-expr", `import os; exec(os.environ["ZING_SETTINGS"])`] : .words)
    ownSteps: 'map(filter(parsed, .key not in ["background", "animate", "picked", "cores", "strict", "rest"]), .typed)'
    # Blender reads its libraries only once it may, so this is repeated until it finds no new one.
    glance:
      repeat: true
      read: '[blend, configRoots, previous?.libraries ?? []]'
      pick: '(?m)^ZING (.*)'
      as: json
      run:
        - '{["blender", "-b", "-noaudio", absolute(blend), settings, "--python-expr"]}'
        - "import json; job = json.loads({toJSON(toJSON([picked, configRoots, onCPU]))})\n{commonScript}{surveyScript}"
        - '{["--", codeWord]}'
    variable: 'find(concat(["OCIO", "BLENDER_OCIO"], flatten(map(["RESOURCES", "CONFIG", "SCRIPTS", "EXTENSIONS", "DATAFILES"], ["BLENDER_USER_" + #, "BLENDER_SYSTEM_" + #]))), env(#) != "")'
    # Why pieces need the user's own Blender, or nil.
    reason: 'variable != nil ? variable + " is set" : addOns != "" ? "--addons is given" : first(glance.reasons)'
    ownSurvey:
      view: true
      pick: '(?m)^ZING (.*)'
      as: json
      run:
        - '{["blender", "-b", "-noaudio", "--python-exit-code", "1", "--python-expr", guardScript, ownSteps, "--python-expr"]}'
        - "import json; job = json.loads({toJSON(toJSON([picked, nil, onCPU]))})\n{commonScript}{surveyScript}"
        - '{tail}'
    # Only a script is likely to lift a doubt.
    survey: 'reason == nil || len(codes) == 0 && len(glance.doubts) > 0 ? glance : ownSurvey'
    scripted: len(codes) > 0 || glance.scripted || survey.scripted
    needed: concat(survey.libraries, survey.files)
    inputFiles: 'concat([absolute(blend)], filter(needed, exists(#)), flatten(map(survey.series, glob(#[0], #[1]))))'
    lost: filter(survey.essential, !exists(#))
    # The positions of the frames to render.
    wanted: 'survey.overwrite ? 0..len(survey.frames) - 1 : filter(0..len(survey.frames) - 1, !exists(survey.paths[#]))'
    numbers: map(wanted, string(int(survey.frames[#])))
    byStrips: len(survey.frames) == 1 && survey.margin != nil && survey.height >= 4 * survey.margin + 8
    runPiece: '["--python-expr", `import os; exec(os.environ["ZING_PIECE"])`]'
    runEnd: '["--python-expr", `import sys; getattr(sys, "zing_end", int)()`]'
    opening: >-
      reason == nil ? ["-b", "-noaudio", "zing-tree" + absolute(blend), pieceSettings, "--python-exit-code", "1"]
      : ["-b", "-noaudio", "--python-exit-code", "1", "--python-expr", guardScript, ownSteps]
    closing: 'reason == nil ? ["--", codeWord] : [runEnd, tail]'
  # Few stills can be cut, so a small one doesn't pay for a survey unless the user asks for pieces.
  small: >-
    let opens = findLast(parsed, .name in ["-s", "--frame-start"]);
    size(blend) < 2e6 && (animate ? opens != nil && opens.value == findLast(parsed, .name in ["-e", "--frame-end"])?.value
    : len(picked) == 1 && !(picked[0] matches `[,.]`))
  whole:
    - {when: help, why: blender only prints its help or version, fails: true}
    - {when: '!background || blend == "" || animate == (len(picked) > 0)', why: 'only a render with -b, and either -a or -f, is shared out'}
    # Blender acts on each argument as it comes to it.
    - when: >-
        let loaded = findIndex(parsed, .key == "blend");
        let acts = findIndex(parsed, .key in ["animate", "picked"]);
        acts < loaded || count(parsed, .key == "animate") > 1
        || any(parsed[:loaded], .key in ["span", "choice", "extension", "target", "code", "codeFile"])
        || any(parsed[acts:], .key not in ["animate", "picked", "cores", "background", "rest"])
      why: an option comes before the file, or after the render
    # Cycles takes any start of an option's name for the whole.
    - when: 'count(tail, # matches `^(--c(y(c.*)?)?(=.*)?|-h|--help)$` && # != "--cycles-print-stats") > (onCPU ? 1 : 0)'
      why: 'only the processor is shared; give --cycles-device CPU to split'
    - {when: reason != nil && !zingFlags.view, why: '{reason}, and only peers on Linux in a private circle can run your own Blender'}
    - {when: len(survey.doubts) > 0, why: '{join(uniq(survey.doubts), ", and ")}'}
    - {when: len(lost) > 0, why: 'the scene needs {lost[0]}, which is missing; restore it, or run blender without zing to render regardless', error: true}
    - {when: len(survey.frames) > 100000, why: 'there are more than 100,000 frames'}
    - {when: len(wanted) == 0, why: 'every frame exists, and the scene skips those'}
  threaded: cores != "1"
  shared:
    # The tree is kept, so that relative paths hold.
    - {files: inputFiles, as: 'zing-tree{file}'}
  progress: '^ZING frames (\d+)'
  # An add-on that the sandbox keeps from writing fails to load, and Blender renders without it.
  reject: '^Error: (Out of|System is out of|Failed)|\[Errno (13|30|101)\]'
  messages:
    - {find: '(/[^ ''"]*/zing-tree)/', to: ''}
    - {find: 'Saved: .(.*zing-work/\d+\.\w+)', to: '{survey.paths[findIndex(survey.frames, # == int(stem(value)))]}'}
    - {find: 'Saved: .(.*\.parts/\d+\.\w+)', to: '{survey.paths[0]}'}
  ignore: '^ZING (start|end) |^Saved: .*zing-work/\d+-'
  scratch: 'zing-work|(.*/)?__pycache__(/.*)?'
  # The script moves each frame out of zing-work once it is whole, and prints its size.
  salvage: [{finished: 'pieceErrors contains " " + sofar.name + " " + string(sofar.size) + " "'}]
  split:
    - when: reason == nil && byStrips
      env:
        ZING_PIECE: '{commonScript}{pieceScript}'
        ZING_SETTINGS: '{settingsScript}'
        ZING_MISSING: '{count(needed, !exists(#))}'
        ZING_ROWS: &rows '{max(from - survey.margin, 0)},{from},{to},{min(to + survey.margin, total)}'
      <<: &strips
        range: int(survey.height)
        unit: row
        min_units: 4 * survey.margin + 16
        run: [blender, '{[opening, runPiece, "-t", threads, "-f", numbers[0], closing]}']
        cost: {seconds: 0.1 + survey.samples * 1.5e-6, startup: 0.8, uneven: true, bytes: survey.pixels * 12}
        outputs:
          - &joined
            when: byStrips || survey.movie
            from: pixels
            to: '{survey.paths[0]}'
            mkdir: true
            read: concat(inputFiles, survey.sounds)
            join:
              - '{["blender", "-b", "-noaudio", "--python-exit-code", "1", reason == nil ? [absolute(blend), settings] : ownSteps, "--python-expr"]}'
              - "import json; job = json.loads({toJSON(toJSON([piecePrefix + result, map(pieces, piecePrefix + #)]))})\n{joinScript}"
              - '{[cores == "" ? [] : ["-t", cores], survey.movie ? "-a" : ["-f", numbers[0]], runEnd, reason == nil ? ["--", codeWord] : tail]}'
          - &log {to: '-', merge: concatenate, varies: true}
    - when: reason == nil
      env:
        ZING_PIECE: '{commonScript}{pieceScript}'
        ZING_SETTINGS: '{settingsScript}'
        ZING_MISSING: '{count(needed, !exists(#))}'
        ZING_ROWS: '{survey.movie ? "all" : ""}'
      <<: &frames
        range: len(wanted)
        unit: frame
        max_units: 5000
        run: [blender, '{[opening, runPiece, "-t", threads, "-f", join(numbers[from:to], ","), closing]}']
        goal: to - from
        cost: {seconds: len(wanted) * (0.1 + survey.samples * 1.5e-6), startup: 0.7, bytes: 'len(wanted) * survey.pixels * (survey.movie ? 10 : 2)'}
        outputs:
          - {when: '!survey.movie', from: 'frames/{pad(survey.frames[wanted[n]], 7)}{survey.ending}', to: '{survey.paths[wanted[n]]}', mkdir: true}
          - {each: survey.nodes, from: 'frames/{int(item.number)}-{pad(survey.frames[wanted[n]], 7)}{item.ending}', to: '{item.paths[wanted[n]]}', mkdir: true}
          - *joined
          - *log
    - when: byStrips
      <<: *strips
      view: &view
        why: '{reason}'
        files: concat(inputFiles, survey.own)
        variables: [OCIO, BLENDER_OCIO, OCIO_ACTIVE_DISPLAYS, OCIO_ACTIVE_VIEWS, BLENDER_USER_RESOURCES, BLENDER_USER_CONFIG, BLENDER_USER_SCRIPTS,
          BLENDER_USER_EXTENSIONS, BLENDER_USER_DATAFILES, BLENDER_SYSTEM_RESOURCES, BLENDER_SYSTEM_SCRIPTS, BLENDER_SYSTEM_EXTENSIONS,
          BLENDER_SYSTEM_DATAFILES, BLENDER_SYSTEM_PYTHON]
      seam: &seam {start: 'capture(pieceErrors, `ZING start (\w+)`)', end: 'capture(pieceErrors, `ZING end (\w+)`)'}
      env:
        ZING_PIECE: '{commonScript}{stateScript}{pieceScript}'
        ZING_PREFIX: '{piecePrefix}'
        ZING_SEAM: '{scripted ? numbers[0] + "," + numbers[0] : ""}'
        ZING_ROWS: *rows
    - <<: *frames
      view: *view
      seam: *seam
      env:
        ZING_PIECE: '{commonScript}{stateScript}{pieceScript}'
        ZING_PREFIX: '{piecePrefix}'
        ZING_SEAM: '{scripted ? numbers[from] + "," + numbers[min(to, total - 1)] : ""}'
        ZING_ROWS: '{survey.movie ? "all" : ""}'
  compare:
    - {files: '\.(png|tga|bmp)$', pixels: true}
    - {files: '\.(mp4|mkv|avi|mov|webm)$', run: [ffmpeg, -v, error, -i, '{file}', -f, framemd5, '-']}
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
    - name: a linked cube with a texture, both by absolute path, and an unused file that is missing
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
          # No node reads this texture.
          unused = bpy.data.images.new("lost", 1, 1)
          unused.source, unused.filepath = "FILE", "//lost.png"
          bpy.data.materials.new("spare").use_nodes = True
          bpy.data.materials["spare"].use_fake_user = True
          bpy.data.materials["spare"].node_tree.nodes.new("ShaderNodeTexImage").image = unused
          if "cloth" in sys.argv: cube.modifiers.new("cloth", "CLOTH")
          bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("shot.blend"), relative_remap=False)
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py]]
      run: [blender, -b, -noaudio, shot.blend, -o, //frames/f_###, -s, '3', -j, '4', -a]
    - name: a still by strips, sampled adaptively and composited, from a scene that is set to the graphics card
      files:
        make.py: |
          import bpy, os
          scene = bpy.context.scene
          scene.render.engine, scene.render.resolution_x, scene.render.resolution_y, scene.render.film_transparent = "CYCLES", 40, 53, True
          cycles = scene.cycles
          cycles.samples, cycles.adaptive_min_samples, cycles.adaptive_threshold, cycles.use_denoising, cycles.device = 64, 4, 0.05, False, "GPU"
          bpy.ops.mesh.primitive_plane_add(size=9, location=(0, 0, -1))
          scene.use_nodes = True
          nodes, links = scene.node_tree.nodes, scene.node_tree.links
          blur = nodes.new("CompositorNodeBlur")
          blur.size_y = 9
          links.new(nodes["Render Layers"].outputs[0], blur.inputs[0])
          links.new(blur.outputs[0], nodes["Composite"].inputs[0])
          bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("shot.blend"))
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py]]
      run: [blender, -b, -noaudio, shot.blend, -o, //still_#, -f, '3', --, --cycles-device, CPU]
    - name: scripts that only set properties, among other options
      files:
        make.py: *make
        set.py: "\uFEFFimport bpy\r\nfor s in bpy.data.scenes:\r\n  s.render.film_transparent = True\r\nbpy.data.objects['Light'].location.x = -2\r\n"
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py]]
      run: [blender, -b, -noaudio, -y, shot.blend, -e, '9', -P, set.py, -o, //f/, --python-expr, import bpy; bpy.context.scene.frame_end = 2, -a]
    - name: a movie with sound, and File Output nodes
      files:
        make.py: |
          import bpy, os
          scene = bpy.context.scene
          scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 2, False
          scene.render.resolution_x, scene.render.resolution_y, scene.frame_end = 32, 24, 3
          # With a lossy codec, two plain runs may differ.
          scene.render.image_settings.file_format, scene.render.ffmpeg.codec, scene.render.ffmpeg.audio_codec = "FFMPEG", "FFV1", "FLAC"
          scene.sequence_editor_create().sequences.new_sound("tone", os.path.abspath("tone.wav"), 1, 1)
          bpy.data.objects["Cube"].driver_add("rotation_euler", 2).driver.expression = "frame / 3"
          scene.use_nodes = True
          layers = scene.node_tree.nodes["Render Layers"]
          for path, kind in ("//passes", "PNG"), ("//shot_", "BMP"):
              node = scene.node_tree.nodes.new("CompositorNodeOutputFile")
              node.base_path, node.format.file_format = path, kind
              scene.node_tree.links.new(layers.outputs["Image"], node.inputs[0])
              scene.node_tree.links.new(layers.outputs["Alpha"], node.file_slots.new("mask/#_m"))
          bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("shot.blend"))
      prepare:
        - [ffmpeg, -v, error, -f, lavfi, -i, sine=d=1, tone.wav]
        - [blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py]
      run: [blender, -b, -noaudio, shot.blend, -o, //film/, -a]
    - name: a script that builds the scene from its arguments, and moves it in a handler
      files:
        make.py: *make
        build.py: |
          import bpy, sys
          bpy.ops.mesh.primitive_monkey_add(size=float(sys.argv[-1]))
          def move(scene, *_): scene.objects["Suzanne"].location.y = scene.frame_current / 2
          bpy.app.handlers.frame_change_pre.append(move)
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py]]
      run: [blender, -b, -noaudio, shot.blend, -P, build.py, -o, //f/, -f, '1,4', --, --size, '4']
    - name: a simulation that is not baked
      files: {make.py: *make}
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py, --, cloth]]
      run: [blender, -b, shot.blend, -a]
      whole: true
