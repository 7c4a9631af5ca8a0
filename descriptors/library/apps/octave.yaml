version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: GNU Octave 7}
app:
  name: octave
  programs: [octave, octave-cli]
  summary: Runs a script by file, if the script says that it treats each one by itself.
  scripted: true
  form:
    title: Octave
    about: Run your script on each picture
    icon: image
    install: Install the octave package.
    accepts: [png, jpg, jpeg, tif, tiff, bmp, pgm, ppm]
    presets:
      - name: Run a script
        task: Run an Octave script
        about: The script gets the picture's name, and writes its result beside it.
        parameters:
          script: {label: Script, file: true}
          ending: {label: Its result's name ends in, value: '[\w.-]+', default: '-out.png'}
        output: '{stem(file)}{ending}'
        run: [octave-cli, '{script}', '{file}']
  options:
    bare: [-f, --norc, --no-init-file]
    switch: [-q, --quiet, --silent, -H, --no-history, -W, --no-window-system, --no-gui, --no-site-file, --no-line-editing]
    help: {names: [-h, --help, -v, --version], only: user}
  operands:
    script: {role: side, value: '.+\.m'}
    images: {role: input, repeat: true}
  let:
    # Only its author knows whether a script carries anything from one file to the next.
    claims: 'map(findAll(read(script, 1000000), `(?mi)^\x{FEFF}?[ \t]*[%#]+[ \t]*zing:(.*)`), trim(#))'
    endings: 'map(filter(claims, # matches `(?i)^writes\s+\*[\w.-]+$`), capture(#, `\*(.*)`))'
    needs: 'map(filter(claims, # matches `(?i)^reads\s+\w[\w./ -]*$`), capture(#, `\s+(.*)`))'
    marks: 'count(claims, # matches `(?i)^each\s+file$`)'
    # The script, and the functions of this folder that it can reach.
    sources:
      repeat: true
      is: >-
        let text = join(map(previous ?? [script], read(#)), "\n");
        uniq(concat(previous ?? [script], filter(glob(".", `.*\.m`), text contains stem(#))))
    code: 'sub(join(map(sources, read(#)), "\n"), `(?m)^[ \t]*[%#].*`, "")'
    results: 'flatten(map(endings, let ending = #; map(images, noext(#) + ending)))'
  whole:
    - {when: help, why: Octave only prints its help or version, fails: true}
    - {when: len(images) == 0, why: the command names no script and files}
    - {when: 'parsed[-len(images) - 1].key != "script" || any(parsed[-len(images):], .key != "images")', why: an option comes after the script}
    - {when: marks == 0, why: 'the script has no line "% zing: each file", to say that it treats each file by itself'}
    - when: marks + len(endings) + len(needs) < len(claims) || len(endings) > 3
      why: 'a "% zing:" line is not "each file", "reads NAME" or one of up to three "writes *ENDING"'
    - when: 'any(images, !(# matches `^[\w.][\w.-]*(/|$)`) || # matches `(^|/)\.\.?/|//`)'
      why: a piece can't have a file under the name that the script would see
    - when: >-
        env("OCTAVE_PATH") != "" || exists("PKG_ADD") || exists("private") || len(glob(".", `[@+].*|.*\.(oct|mex)`)) > 0 ||
        !bare && any([".octaverc", "startup.m", env("HOME") + "/.octaverc", env("HOME") + "/.config/octave/octaverc"], exists(#))
      why: Octave would load settings or code that other machines don't have
    # A piece sees only its own folder, and what it wrote elsewhere would be lost.
    - when: >-
        code matches `["'](/(tmp|var|dev|run|home|root|Users|mnt|media|srv)\b|~/|\.\.[/"'])`
        || code matches `\b(getenv|system|unix|popen2?|exec)\s*\(|\b(tempdir|P_tmpdir|get_home_directory|pwd)\b`
      why: the script reaches outside its folder
    - {when: 'code matches `\b(delete|unlink|rmdir|movefile|rename)\b`', why: the script may remove or move files that a piece doesn't have}
    - when: 'any(results, exists(#)) && code matches `(?i)append|["'']\s*(a|r\+)[bt+]*["'']|\b(exist|isfile|l?stat|dir|glob|ls)\s*\(`'
      why: an output exists, and the script may read it or add to it
  env: {OMP_NUM_THREADS: '{threads}', OPENBLAS_NUM_THREADS: '{threads}'}
  shared:
    - {files: 'concat(map(glob(".", `.*\.m`), base(#)), needs)', as: '{file}'}
  split:
    - files: images
      unit: file
      stage: '{file}'
      max_units: 1000
      run: ['{program}', --no-history, --no-window-system, '{options}', '{staged(script)}', '{inputs}']
      cost: {seconds: 'len(images) * 0.5 + sum(images, size(#)) / 2e6', startup: 0.3}
      outputs:
        - {to: '-', merge: concatenate}
        - {when: len(endings) > 0, from: '{noext(piece)}{endings[0]}', to: '{noext(file)}{endings[0]}'}
        - {when: len(endings) > 1, from: '{noext(piece)}{endings[1]}', to: '{noext(file)}{endings[1]}'}
        - {when: len(endings) > 2, from: '{noext(piece)}{endings[2]}', to: '{noext(file)}{endings[2]}'}
  compare:
    - {files: '\.png$', pixels: true}
  probe:
    files:
      probe.m: |
        printf("Octave %s gives %d\n", version, sum(conv2(magic(4), [1 2; 3 4], "valid")(:)));
        for p = pkg("list"), printf("package %s %s\n", p{1}.name, p{1}.version); end
    steps:
      - {run: ['{program}', --no-history, --no-window-system, probe.m], expect: 'Octave [\w.+-]+ gives 738(\npackage .*)*'}
  examples:
    - name: the edges of each image, and a line about it
      files:
        edges.m: |
          % zing: each file
          % zing: writes *-edges.png
          % zing: reads kernel.txt
          for name = argv()'
            [folder, stem] = fileparts(name{1});
            edges = strength(imread(name{1}), load("kernel.txt"));
            imwrite(edges, fullfile(folder, [stem "-edges.png"]));
            printf("%s %.3f\n", name{1}, mean(edges(:)));
          end
        strength.m: |
          function edges = strength(picture, kernel)
            edges = uint8(abs(conv2(double(picture), kernel, "same")));
          end
        kernel.txt: "1 0 -1\n"
        a.pgm: "P2\n4 2\n255\n0 80 160 240 240 160 80 0\n"
        more/b 1.pgm: "P2\n3 2\n255\n9 200 30 7 100 255\n"
      run: [octave, -qH, edges.m, a.pgm, more/b 1.pgm]
    - name: a script that writes elsewhere
      files: {away.m: "% zing: each file\ncsvwrite('../total.csv', 1)\n", a.pgm: '', b.pgm: ''}
      run: [octave, away.m, a.pgm, b.pgm]
      whole: true
    - name: a script that doesn't say how it works
      files: {total.m: "disp(numel(argv()))\n", a.pgm: '', b.pgm: ''}
      run: [octave, total.m, a.pgm, b.pgm]
      whole: true
