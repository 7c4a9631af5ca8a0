version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: Blender 3.4}
app:
  name: blender
  summary: Renders a Cycles animation by frames, and a still by strips.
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
    # The user's Python never reaches a piece as code: blender-settings.py interprets it.
    code: {names: [--python-expr], value: '.*', only: user}
    codeFile: {names: [-P, --python], role: side, only: user}
    pieceCode: {pattern: 'zing-scripts:[A-Za-z0-9+/=]+', only: piece}
    # The survey keeps a file whole if it has anything that this would run.
    trust: {names: [-y, --enable-autoexec], only: user}
    strict: {names: [--python-exit-code], value: '\d+'}
    span: {names: [-s, --frame-start, -e, --frame-end, -j, --frame-jump], value: '\d+'}
    choice: {names: [-S, --scene, -E, --engine, -F, --render-format], value: '[^-].*'}
    extension: {names: [-x, --use-extension], value: '[01]'}
    cores: {names: [-t, --threads], value: '\d+'}
    switch: [-noaudio, --factory-startup, -Y, --disable-autoexec]
    device: {names: [--cycles-device], value: CPU, only: user}
    rest: [--]
    target: {names: [-o, --render-output], role: output}
    help: {names: [-h, --help, -v, --version], only: user}
  operands:
    blend: {role: input, value: '(?i).+\.blend'}
  scripts:
    surveyScript: blender-survey.py
    settingsScript: blender-settings.py
    namesScript: blender-names.py
    pieceScript: blender-piece.py
    joinScript: blender-join.py
  let:
    configRoots: >-
      any(parsed, .name == "--factory-startup") ? [] : filter([
      (env("XDG_CONFIG_HOME") != "" ? env("XDG_CONFIG_HOME") : env("HOME") + "/.config") + "/blender",
      env("HOME") + "/Library/Application Support/Blender", env("APPDATA") + "/Blender Foundation/Blender"], exists(#))
    codes: 'filter(parsed, .key in ["code", "codeFile"])'
    codeWord: '"zing-scripts:" + toBase64(toJSON(map(codes, .key == "code" ? .value : read(.value))))'
    steps: 'filter(parsed, .key in ["span", "choice", "extension", "switch", "target", "code", "codeFile"])'
    settings: 'map(steps, .key startsWith "code" ? ["--python-expr", settingsScript] : .key == "target" ? [.name, .value] : .words)'
    pieceSettings: >-
      map(filter(steps, .key not in ["extension", "target"]),
      .key startsWith "code" ? ["--python-expr", `import os; exec(os.environ["ZING_SETTINGS"])`] : .words)
    # Blender reads its libraries only once it may, so the survey is repeated until it finds no new one.
    survey:
      repeat: true
      read: '[blend, configRoots, previous?.libraries ?? []]'
      pick: '(?m)^ZING (.*)'
      as: json
      run: [blender, -b, -noaudio, '{absolute(blend)}', '{settings}', --python-expr, '{surveyScript}', --, '{codeWord}', '{toJSON([picked, configRoots, device != ""])}']
    needed: concat(survey.libraries, survey.files)
    lost: filter(survey.essential, !exists(#))
    # The positions of the frames to render.
    wanted: 'survey.overwrite ? 0..len(survey.frames) - 1 : filter(0..len(survey.frames) - 1, !exists(survey.paths[#]))'
  # Few stills can be cut, so one doesn't pay for a survey unless the user asks for pieces.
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
        || any(parsed[:loaded], .key in ["span", "choice", "extension", "target", "code", "codeFile"])
        || any(parsed[acts:], .key not in ["animate", "picked", "cores", "background", "rest", "device"])
        || any(parsed[:acts], .key in ["rest", "device"]) || any(parsed[findIndex(parsed, .key == "rest") ?? len(parsed):], .key in ["animate", "picked"])
      why: an option comes before the file, or after the render
    - when: >-
        env("OCIO") + env("BLENDER_OCIO") != "" || any(["RESOURCES", "CONFIG", "SCRIPTS", "EXTENSIONS", "DATAFILES"],
        env("BLENDER_USER_" + #) + env("BLENDER_SYSTEM_" + #) != "")
      why: the environment holds further settings
    - {when: len(survey.doubts) > 0, why: '{survey.doubts[0]}'}
    - {when: len(lost) > 0, why: 'the scene needs {lost[0]}, which is missing; restore it, or run blender without zing to render regardless', error: true}
    - {when: len(survey.frames) > 100000, why: 'there are more than 100,000 frames'}
    - {when: len(wanted) == 0, why: 'every frame exists, and the scene skips those'}
  threaded: cores != "1"
  shared:
    # The tree is kept, so that relative paths hold.
    - files: 'concat([absolute(blend)], filter(needed, exists(#)), flatten(map(survey.series, glob(#[0], #[1]))))'
      as: zing-tree{file}
  progress: '^ZING frames (\d+)'
  reject: '^Error: (Out of|System is out of|Failed)'
  messages:
    - {find: '(/[^ ''"]*/zing-tree)/', to: ''}
    - {find: 'Saved: .(.*zing-work/\d+\.\w+)', to: '{survey.paths[findIndex(survey.frames, # == int(stem(value)))]}'}
  ignore: '^Read blend: .*/\.zing-\w+/run\d+/'
  scratch: zing-work
  # The script moves each frame out of zing-work once it is whole, and prints its size.
  salvage: [{finished: 'pieceErrors contains " " + sofar.name + " " + string(sofar.size) + "\n"'}]
  split:
    - when: len(survey.frames) == 1 && survey.margin != nil && survey.height >= 4 * survey.margin + 8
      range: int(survey.height)
      unit: row
      min_units: 4 * survey.margin + 16
      env:
        ZING_PIECE: '{namesScript}{pieceScript}'
        ZING_SETTINGS: '{settingsScript}'
        ZING_MISSING: '{count(needed, !exists(#))}'
        ZING_ROWS: '{max(from - survey.margin, 0)},{from},{to},{min(to + survey.margin, total)}'
      run:
        - blender
        - '{["-b", "-noaudio", "zing-tree" + absolute(blend), pieceSettings]}'
        - '{["--python-exit-code", "1", "--python-expr", `import os; exec(os.environ["ZING_PIECE"])`]}'
        - '{["-t", threads, "-x", "1", "-o", "zing-work/#######", "-f", survey.frames[0], "--", codeWord]}'
      cost: {seconds: 0.1 + survey.samples * 1.5e-6, startup: 0.8, uneven: true, bytes: survey.pixels * 12}
      outputs:
        - from: strip.exr
          to: '{survey.paths[0]}'
          mkdir: true
          join:
            - blender
            - '{["-b", "-noaudio", staged(blend), settings, "--python-exit-code", "1", "--python-expr", namesScript + joinScript]}'
            - '{["-x", "1", "-o", "zing-work/#######", "-f", survey.frames[0], "--", codeWord, toJSON([absolute(blend), result, pieces])]}'
        - {to: '-', merge: concatenate, varies: true}
    - range: len(wanted)
      unit: frame
      max_units: 5000
      env: {ZING_PIECE: '{namesScript}{pieceScript}', ZING_SETTINGS: '{settingsScript}', ZING_MISSING: '{count(needed, !exists(#))}'}
      run:
        - blender
        - -b
        - -noaudio
        - zing-tree{absolute(blend)}
        - '{pieceSettings}'
        - --python-exit-code
        - '1'
        - --python-expr
        - import os; exec(os.environ["ZING_PIECE"])
        - '{["-t", threads, "-x", "1", "-o", "zing-work/#######"]}'
        - -f
        - '{join(map(wanted[from:to], string(int(survey.frames[#]))), ",")}'
        - '{["--", codeWord]}'
      goal: to - from
      cost: {seconds: len(wanted) * (0.1 + survey.samples * 1.5e-6), startup: 0.7, bytes: len(wanted) * survey.pixels * 2}
      outputs:
        - {from: 'frames/{pad(survey.frames[wanted[n]], 7)}{survey.ending}', to: '{survey.paths[wanted[n]]}', mkdir: true}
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
    - name: a still by strips, sampled adaptively, from a scene that is set to the graphics card
      files:
        make.py: |
          import bpy, os
          scene = bpy.context.scene
          scene.render.engine, scene.render.resolution_x, scene.render.resolution_y, scene.render.film_transparent = "CYCLES", 40, 53, True
          cycles = scene.cycles
          cycles.samples, cycles.adaptive_min_samples, cycles.adaptive_threshold, cycles.use_denoising, cycles.device = 64, 4, 0.05, False, "GPU"
          bpy.ops.mesh.primitive_plane_add(size=9, location=(0, 0, -1))
          bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("shot.blend"))
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py]]
      run: [blender, -b, -noaudio, shot.blend, -o, //still_#, -f, '3', --, --cycles-device, CPU]
    - name: scripts that only set properties, among other options
      files:
        make.py: *make
        set.py: "\uFEFFimport bpy\r\nfor s in bpy.data.scenes:\r\n  s.render.film_transparent = True\r\nbpy.data.objects['Light'].location.x = -2\r\n"
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py]]
      run: [blender, -b, -noaudio, -y, shot.blend, -e, '9', -P, set.py, -o, //f/, --python-expr, import bpy; bpy.context.scene.frame_end = 2, -a]
    - name: a simulation that is not baked
      files: {make.py: *make}
      prepare: [[blender, -b, --factory-startup, --python-exit-code, '1', -P, make.py, --, cloth]]
      run: [blender, -b, shot.blend, -a]
      whole: true
