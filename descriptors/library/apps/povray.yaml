version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: POV-Ray 3.7}
app:
  name: povray
  summary: Renders a still by strips and an animation by frames.
  form:
    title: POV-Ray
    about: Render ray-traced scenes
    icon: scene
    install: Install the povray and povray-includes packages.
    accepts: [pov]
    presets:
      - name: Render a picture
        task: Render a scene
        about: A PNG with smooth edges.
        parameters:
          size: {label: Size, choices: {Full HD: +W1920 +H1080, 4K: +W3840 +H2160, Draft: +W640 +H360}}
        output: '{stem(file)}.png'
        # POV-Ray ends a name at a space, unless it is in quotes.
        run: [povray, '{map([["+I", file], ["+L", dir(file)], ["+O", output]], #[0] + sub(#[1], `.*\s.*`, `"$0"`))}', '{split(size, " ")}', +A0.3, -D]
  syntax: glued
  options:
    pieceOnly: {names: [+Ozing-piece, +Lzing/_/_/_], only: piece}
    ini:
      pattern: '([^+=-][^=]*\.ini(?:\[[^\]]+\])?)'
      # The lines before the first section, and those of the section named, without comments or quotes.
      expand: >-
        let section = capture(value, `\[([^\]]+)\]$`);
        let text = sub(read(sub(value, `\[[^\]]+\]$`, "")), `;.*`, "");
        let parts = split(sub(text, `(?m)^[ \t]*\[`, "\x00"), "\x00");
        let chosen = parts[0] + (section == "" ? "" : find(parts[1:], lower(#) startsWith lower(section) + "]")[len(section) + 1:]);
        findAll(sub(sub(chosen, `[ \t]*=[ \t]*`, "="), `"([^"\s]*)"`, "$1"), `\S+`)
    bareScene: {pattern: '(?:[+-]I|Input_File_Name=)((?:.*/)?[^./]+)', expand: '"+I" + value + ".pov"'}
    scene: {names: [+I, -I, Input_File_Name], pattern: '([^+=-][^=]*\.pov)', value: '[^\s"'']+', role: input}
    target: {names: [+O, -O, Output_File_Name], value: '[^\s"'']+', only: user}
    libraries: {names: [+L, -L, Library_Path], value: '[^\s"'']+', repeat: true, only: user}
    header: {names: [+HI, -HI, Include_Header], role: side}
    width: {names: [+W, -W, Width], value: '[1-9]\d*'}
    height: {names: [+H, -H, Height], value: '[1-9]\d*'}
    kind: {pattern: '(?:\+F|Output_File_Type=)([NTCPBJEH])G?\d*', default: N}
    first: {names: [+KFI, -KFI, Initial_Frame], value: '\d+', default: '1'}
    final: {names: [+KFF, -KFF, Final_Frame], value: '\d+'}
    subsetFirst: {names: [+SF, -SF, Subset_Start_Frame], value: '\d+'}
    subsetFinal: {names: [+EF, -EF, Subset_End_Frame], value: '\d+'}
    rows: {names: [+SR, +ER, Start_Row, End_Row], value: '\d+', only: piece}
    method: {names: [+AM, -AM, Sampling_Method], value: '[12]'}
    antialias: {pattern: '(\+A|-A)[\d.]*|Antialias=(\w+)', default: 'off'}
    dither: {pattern: '(\+TH|-TH)\w*|Dither=(\w+)', default: 'off'}
    number:
      names: [+Q, -Q, Quality, +R, -R, Antialias_Depth, Antialias_Threshold, Antialias_Gamma, +AG, Jitter_Amount, +K, -K, Clock,
        +KI, -KI, Initial_Clock, +KF, -KF, Final_Clock, +MV, Version, Bits_Per_Color, Compression, +BM, Bounding_Method,
        Bounding_Threshold, +WL, -WL, Warning_Level, +MI, Max_Image_Buffer_Memory]
      value: '-?[\d.]+'
    switch:
      pattern: '[+-](?:UA|KC|V|UL|UV|SU|UR|J[\d.]*|MB\d*)|-(?:D\w{0,2}|P|C|G[ADFRSW]|UF|UO|X\d*)|\+F|Output_to_File=(?:on|true|yes|1)'
    setting:
      names: [Output_Alpha, Cyclic_Animation, Verbose, Jitter, Bounding, Light_Buffer, Vista_Buffer, Split_Unions, Remove_Bounds,
        File_Gamma, Display_Gamma, Grayscale_Output, Dither_Method, All_Console, Debug_Console, Render_Console,
        Statistic_Console, Warning_Console]
      value: '[\w.]+'
    cores: {names: [+WT, -WT, Work_Threads], value: '[1-9]\d*'}
    declare: {names: [Declare], value: '\w+=-?[\d.]+'}
    preview:
      pattern: '\+(?:D\w{0,2}|P)|(?:Display|Pause_When_Done|Draw_Vistas)=\w+|(?:Continue_Trace|Test_Abort|Field_Render)=(?:off|false|no|0)'
      only: user
  let:
    system: 'let ini = find(["/etc/povray/3.7/povray.ini", "/usr/local/etc/povray/3.7/povray.ini"], exists(#)); ini == nil ? "" : read(ini)'
    columns: 'int(width != "" ? width : capture(system, `(?m)^Width *= *(\d+)`))'
    lines: 'int(height != "" ? height : capture(system, `(?m)^Height *= *(\d+)`))'
    smooth: '!(lower(antialias) in ["-a", "off", "false", "no", "0"])'
    # Antialiasing works in blocks of 32 rows, so whole blocks are rendered even where fewer rows are kept.
    block: 'smooth ? 32 : 4'
    suffix: '{N: ".png", T: ".tga", C: ".tga", P: ".ppm", B: ".bmp", J: ".jpg", E: ".exr", H: ".hdr"}[upper(kind)]'
    stem: 'target == "" ? noext(scene) : target endsWith "/" ? target + base(noext(scene)) : trimSuffix(target, suffix)'
    opening: 'int(subsetFirst != "" ? subsetFirst : first)'
    closing: 'int(subsetFinal != "" ? subsetFinal : final)'
    # A scene's pace shows only as it renders. Without these features, or objects made in loops, it is nearly always quick.
    slow: 'any(scan.words, # in ["area_light", "aperture", "isosurface", "parametric", "sphere_sweep", "ior", "media", "radiosity", "photons", "subsurface", "#while", "#for"])'
    seconds: 'columns * lines * (smooth ? 1.5 : 1) * (slow ? 1e-5 : 1.5e-6)'
    # Any text in quotes that names a file travels, with or without its extension, and so does all that such a file names.
    scan:
      repeat: true
      is: >-
        let sofar = previous ?? {names: [], unread: filter([scene, header], # != ""), words: []};
        let texts = map(sofar.unread, read(#));
        let quoted = uniq(flatten(map(texts, findAll(#, `"([^"\n]*)"`))));
        let tried = flatten(map(filter(quoted, # != ""), let name = #; map(extensions, name + #)));
        let found = filter(tried, # not in sofar.names && (let name = #; any(folders, isFile(name startsWith "/" ? name : # + "/" + name))));
        let words = flatten(map(texts, let text = #; map(filter(keywords, text contains #[0] && text matches #[1]), #[0])));
        {names: concat(sofar.names, found), words: uniq(concat(sofar.words, words)),
         unread: map(filter(found, !(# startsWith "/") && lower(ext(#)) not in extensions[3:]), let name = #; find(map(folders, # + "/" + name), isFile(#)))}
    folders: 'concat(["."], libraries)'
    extensions: >-
      ["", ".inc", ".pov", ".png", ".jpg", ".jpeg", ".tga", ".gif", ".ppm", ".pgm", ".bmp", ".tif", ".tiff", ".exr", ".hdr", ".iff",
       ".pot", ".df3", ".ttf", ".ttc"]
    keywords: >-
      [["radiosity", `radiosity\s*\{`], ["photons", `photons\s*\{`], ["subsurface", `subsurface\s*\{`],
       ["fopen", `fopen[^\n]*\b(write|append)\b`], ["save_file", `save_file`], ["input_file_name", `input_file_name`],
       ["jitter", `jitter`], ["crand", `crand`], ["stones", `"stones\d?(\.inc)?"`], ["EMBWood1", `EMBWood1`],
       ["media", `media\s*\{`], ["now", `[(=*+]\s*now\s*[-+*/,;)]`], ["concat", `concat\s*\(`],
       ["area_light", ``], ["aperture", ``], ["isosurface", ``], ["parametric", ``], ["sphere_sweep", ``], ["ior", `\bior\b`], ["#while", ``], ["#for", ``],
       ["#", `#\s*(include|fopen\s+\w+)\s+[^"\s]`], ["file_exists", `file_exists\s*\(\s*[^"\s]`],
       ["{", `\{\s*(png|jpeg|tga|gif|ppm|pgm|bmp|tiff|exr|hdr|df3|ttf|sys)\s+[^"\s]`]]
  whole:
    - {when: scene == "", why: the command names no scene}
    - when: 'env("POVINI") + env("POVINC") != "" || exists("povray.ini") || any(["/.povray/3.7/povray.ini", "/.povrayrc"], exists(env("HOME") + #) && read(env("HOME") + #) != system)'
      why: a povray.ini, POVINI or POVINC holds further options
    - {when: 'target == "-" || stat(target).kind == "folder" && !(target endsWith "/")', why: the output is not a plain file}
    - when: 'ext(target) != suffix && lower(ext(target)) in [suffix, ".jpeg"]'
      why: the output's extension is spelled in an unusual way
    - when: 'final == "" ? subsetFirst + subsetFinal != "" || first != "1" : opening < int(first) || closing > int(final) || int(final) < 1'
      why: the frames are not a plain range
    # Under a piece's neutral names, such a file would be found or made where the plain command loses it.
    - when: 'any(concat([scene, target, header], libraries, scan.names), # matches `[^\x00-\x7f]`)'
      why: POV-Ray turns letters outside ASCII in a file's name into spaces
    - {when: 'any(scan.words, # in ["fopen", "save_file"])', why: the scene writes files of its own}
    - {when: 'any(scan.words, # in ["now", "input_file_name"])', why: the scene depends on the time or on its own name}
    - {when: '"concat" in scan.words && any(scan.words, # in ["#", "{", "file_exists"])', why: the scene works out the names of files}
    - {when: 'any(scan.names, # startsWith "/" && !(# startsWith "/usr/share/"))', why: the scene names a file by its absolute path}
    # With more threads, such noise differs from one plain run to the next. Some standard textures have it too.
    - {when: 'cores == "1" && any(scan.words, # in ["jitter", "crand", "stones", "EMBWood1", "media"])', why: 'on one thread, the scene''s noise runs on from row to row'}
  threaded: cores != "1"
  overlap: 2
  # POV-Ray reads only below its home and in its own folder.
  env: {HOME: .}
  shared:
    - files: 'filter(scan.names, !(# startsWith "/"))'
      at: '{find(map(folders, # + "/" + file), isFile(#))}'
      as: '{isFile(file) && !(file startsWith "../") ? "" : "zing/_/_/_/"}{file}'
    # This makes the folder from which names such as ../maps/wood.png are looked up.
    - {files: scene, as: zing/_/_/_/zing-scene}
  progress: 'Rendered \d+ of \d+ pixels \((\d+)%\)'
  # The banner. Pieces turn off the lists of options and statistics, which would describe a piece.
  ignore: "^(povray: cannot open the user configuration|Persistence of Vision|This is an unofficial| The POV-Ray Team|POV-Ray (is based|finished)\
    |Copyright 1991|Primary POV-Ray|With Assistance|Past Contributors|Other contributors|Support libraries| Project[.]$|==== |Rendering frame |$\
    |  ([A-Z][a-z]+ [A-Za-z. ]{4,16} +)+$|  (ZLib|LibPNG|LibJPEG|LibTIFF|Boost|OpenEXR) | [a-z0-9_]+-[a-z]+-[a-z-]+[)]$| .* <[^ ]*@|[^ ]*> for Debian)"
  salvage: [{when: 'upper(kind) == "N"', finished: 'sofar.end endsWith "0000000049454e44ae426082"'}] # IEND
  split:
    - when: final != ""
      range: closing - opening + 1
      unit: frame
      run: [povray, '{args}', '+W{columns}', '+H{lines}', '+SF{opening + from}', '+EF{opening + to - 1}', -D, -GR, -GS, '+WT{threads}', +Lzing/_/_/_, +Ozing-piece]
      cost: {seconds: (closing - opening + 1) * (seconds + 0.03), startup: 0.05, idle: 0.65, bytes: (closing - opening + 1) * columns * lines}
      outputs:
        - from: 'zing-piece{pad(opening + n, len(string(int(final))))}{suffix}'
          to: '{stem}{pad(opening + n, len(string(int(final))))}{suffix}'
    # Light that is gathered over the whole image, and dithering, would show the seams.
    - when: >-
        upper(kind) in ["N", "T", "C", "P", "B"] && lower(dither) in ["-th", "off", "false", "no", "0"]
        && none(scan.words, # in ["radiosity", "photons", "subsurface"])
      range: lines
      step: 'smooth && lines >= 256 ? 32 : 4'
      unit: strip
      run:
        - povray
        # Past this many megabytes, the image of the full size would be paged to a file.
        - +MI512
        - '{args}'
        - '+W{columns}'
        - '+H{lines}'
        - '{from < block ? [] : "+SR" + string(from - from % block + 1)}'
        - '{total - to < 1 ? [] : "+ER" + string(min(div(to + block - 1, block) * block, total))}'
        - -D
        - -GR
        - -GS
        - '+WT{threads}'
        - +Lzing/_/_/_
        - +Ozing-piece
      goal: 100
      # POV-Ray idles for 0.6 s, and every piece encodes an image of the full size, which takes as long in any format.
      cost: {seconds: seconds, startup: 0.05 + columns * lines * 8e-8, idle: 0.65, uneven: true, bytes: columns * lines * 2}
      outputs:
        - from: 'zing-piece{suffix}'
          to: '{stem}{suffix}'
          merge: {rule: stitch, skip: from, rows: to - from}
  why: >-
    {join(flatten([upper(kind) in ["J", "E", "H"] ? "+F" + kind : [], lower(dither) in ["-th", "off", "false", "no", "0"] ? [] : "dithering",
    filter(scan.words, # in ["radiosity", "photons", "subsurface"])]), " and ")} can't be done in strips; frames of an animation split
  unsplit:
    run: [povray, '{args}', '+W{columns}', '+H{lines}', -D, -GR, -GS, '+WT{threads}', +Lzing/_/_/_, +Ozing-piece]
    goal: 100
    cost: {seconds: seconds, idle: 0.65, bytes: columns * lines * 2}
    outputs: [{from: 'zing-piece{suffix}', to: '{stem}{suffix}'}]
  compare:
    - {files: '\.(png|tga|ppm|bmp)$', pixels: true}
    - {files: '\.(jpg|exr|hdr)$', run: [identify, -format, '%m %wx%h %z %[channels] %C %#', '{file}']}
  probe:
    files:
      probe.pov: |
        #version 3.7;
        #include "colors.inc"
        global_settings { assumed_gamma 1 }
        light_source { <3, 5, -5> White }
        sphere { 3 * z, 1 pigment { Red } }
    steps:
      # BMP is the one kind of output that holds no date.
      - {run: [povray, probe.pov, +W8, +H8, +FB, -D, +WT1], expect: 'Ray Tracer Version \d[\d.]+', answer: [probe.bmp]}
  examples:
    - name: an antialiased still, with includes and a texture from three folders
      files: &scene
        scenes/ball.pov: |
          #include "colors.inc"
          #include "parts/ball"
          #debug "a message of the scene's own\n"
          camera { location <0, 1, -4> look_at 0 }
          light_source { <3, 5, -5> White }
          plane { y, -1 pigment { checker White Black } }
          object { Ball translate clock * x }
        parts/ball.inc: |
          #declare Ball = sphere { 0, 1 pigment { image_map { ppm "../maps/skin.ppm" } } finish { reflection 0.3 } }
        maps/skin.ppm: "P3\n2 2\n255\n255 0 0\n0 255 0\n0 0 255\n255 255 0\n"
        turn.ini: "; a short turn\r\nInput_File_Name = \"scenes/ball.pov\"\r\nLibrary_Path=parts\r\n+W16 +h12 -D\r\nFinal_Frame=12 ; of which\r\n+SF9\r\n[other]\r\n+W99\r\n"
      run: [povray, +Iscenes/ball.pov, +Lparts, +W60, +H100, +A0.3, -D, -GR, -GS]
    - name: without antialiasing, strips need not be whole blocks
      files: *scene
      run: [povray, +Iscenes/ball.pov, +Lparts, +W20, +H270, +FP, -D, -GR, -GS]
    - name: 16 bits of grey
      files: *scene
      run: [povray, +Iscenes/ball.pov, +Lparts, +W20, +H16, +FNg, -D, -GR, -GS]
    - name: a TGA has a footer with its gamma
      files: *scene
      run: [povray, +Iscenes/ball.pov, +Lparts, +W20, +H16, +FC, +UA, -D, -GR, -GS]
    - name: an animation from an INI file
      files: *scene
      run: [povray, turn.ini, +Oturn.tga, +FT, -GR, -GS]
    - name: a name that POV-Ray spoils
      files: {room.pov: 'sphere { z, 0.1 }', café.ini: "Output_File_Name=café.png\n"}
      run: [povray, room.pov, café.ini]
      whole: true
    - name: radiosity would show seams
      files: {room.pov: 'global_settings { radiosity { } }'}
      run: [povray, room.pov]
      whole: true
