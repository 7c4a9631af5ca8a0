version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: FLAC 1.4}
app:
  name: flac
  summary: Encodes a batch of WAV or AIFF files by file.
  form:
    title: FLAC
    about: Shrink recordings with no loss
    icon: archive
    install: Install the flac package.
    accepts: [wav, aif, aiff, w64, rf64]
    presets:
      - name: Encode
        task: Compress audio
        about: The same sound in about half the space. The original stays.
        parameters:
          level: {label: Effort, choices: {Strongest: '8', Normal: '5', Fast: '0'}}
        output: '{stem(file)}.flac'
        run: [flac, '-{level}', --verify, '{file}']
  options:
    level: {pattern: '-[0-8]|--compression-level-[0-8]|--fast'}
    best: {names: [--best], work: '1'}
    search: {names: [-e, --exhaustive-model-search, -p, --qlp-coeff-precision-search], work: '8'}
    setting:
      names: [-b, --blocksize, -l, --max-lpc-order, -q, --qlp-coeff-precision, -r, --rice-partition-order, -P, --padding,
        -S, --seekpoint, -A, --apodization, --skip, --until]
      value: '[\w.,:;()/+-]+'
    # Other letters would be converted by the locale, which a piece doesn't have.
    tag: {names: [-T, --tag], value: '[ -~]+'}
    picture: {names: [--picture], value: '[^|]+', role: side}
    switch: [-V, --verify, --no-verify, -s, --silent, --totally-silent, -w, --warnings-as-errors, -m, --mid-side, --no-mid-side,
      -M, --adaptive-mid-side, --lax, --no-padding, --no-seektable, --no-utf8-convert, --limit-min-bitrate, --preserve-modtime,
      --keep-foreign-metadata, --keep-foreign-metadata-if-present]
    force: {names: [-f, --force], only: user}
    delete: {names: [--delete-input-file], only: user}
    prefix: {names: [--output-prefix], value: '.+', only: user}
    album: {names: [--replay-gain], whole: measures all the files as one album, only: user}
    help: {names: [-h, --help, -H, --explain, -v, --version], only: user}
  operands:
    sounds: {role: input, repeat: true, value: '(?i).*[^/]\.(wav|aiff?|w64|rf64)'}
  let:
    bytes: sum(sounds, size(#))
  whole:
    - {when: help, why: flac only prints its help or version, fails: true}
    - {when: 'any(sounds, stat(#).kind != "file" || stat(#).special)', why: 'an input is a link, or has a special mode'}
    # flac goes on with the other files, and fails at the end.
    - {when: '!force && any(sounds, stat(prefix + noext(#) + ".flac").kind != "none")', why: an output exists already}
    - {when: 'any(sounds, let old = stat(prefix + noext(#) + ".flac"); old.kind == "link" || old.links > 1)', why: an output is a link}
  overwrite: 'force ? "replace" : "refuse"'
  # The banner, and each file's line of progress unless a message follows on it.
  ignore: '^(flac \d|Copyright |flac comes with|welcome to redistribute|$)|: (\d+% complete, ratio=[\d.]+[\x08 ]*|(Verify OK, )?wrote \d+ bytes, ratio=[\w./]+ *)+$'
  split:
    - files: sounds
      unit: file
      # Its warnings name the file.
      stage: '{n}/{base(file)}'
      max_units: 1000
      run: [flac, '{options}', '{inputs}']
      cost: {seconds: bytes / 60e6 * (1 + work), startup: 0.01, bytes: bytes * 0.6}
      outputs:
        - from: '{noext(piece)}.flac'
          to: '{prefix}{noext(file)}.flac'
          like: '{file}'
          remove: '{delete ? file : ""}'
  probe:
    files: {probe.raw: "Zing zing zing, zing zing zing. Zing zing zing, zing zing zing.\n"}
    steps:
      - {run: [flac, --version], expect: 'flac [\w.-]+'}
      - run: [flac, '-8', --force-raw-format, --endian=little, --sign=signed, --channels=1, --bps=8, --sample-rate=8000, probe.raw]
        answer: [probe.flac]
  examples:
    - name: an album, with each file's mode and date
      prepare: &album
        - {run: [seq, 1000, 2999], stdout: a.raw}
        - [flac, -s, --force-raw-format, --endian=little, --sign=signed, --channels=2, --bps=16, --sample-rate=44100, -o, seed.flac, a.raw]
        - [flac, -sd, seed.flac, -o, 01 it's.wav]
        - [flac, -sd, --skip=500, seed.flac, -o, 02.v2.WAV]
        - [flac, -sd, --until=900, seed.flac, -o, 03.aiff]
        - [chmod, '640', 03.aiff]
        - [mkdir, out]
      run: [flac, -8V, -T, ALBUM=Live at home, 01 it's.wav, 02.v2.WAV, 03.aiff]
    - name: into a folder, in place of the inputs
      prepare: *album
      run: [flac, --best, -f, --output-prefix=out/, --delete-input-file, --no-padding, 01 it's.wav, 03.aiff]
    - name: a warning names its file
      prepare:
        - &odd {run: [printf, 'RIFF\056\0\0\0WAVEfmt \020\0\0\0\1\0\1\0\100\037\0\0\100\037\0\0\1\0\010\0note\0\0\0\0data\2\0\0\0ab'], stdout: a.wav}
        - {<<: *odd, stdout: b.wav}
      run: [flac, a.wav, b.wav]
    - name: the loudness of the whole album
      prepare: *album
      run: [flac, --replay-gain, 01 it's.wav, 03.aiff]
      whole: true
