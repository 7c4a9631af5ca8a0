version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0', covers: XZ Utils 5.4}
app:
  name: xz
  summary: Compresses files in blocks, and merges them into one stream.
  form:
    title: XZ
    about: Compress files to the smallest size
    icon: archive
    install: Install the xz-utils package.
    presets:
      - name: Compress
        about: The original stays.
        parameters:
          level: {label: Effort, choices: {Normal: '6', Strongest: '9', Fast: '1'}}
        output: '{base(file)}.xz'
        run: [xz, -k, '-{level}', '{file}']
  options:
    level: {pattern: '-([0-9])', default: '6'}
    keep: [-k, --keep]
    force: {names: [-f, --force], only: user}
    print: {names: [-c, --stdout, --to-stdout], only: user}
    suffix: {names: [-S, --suffix], value: '[^/]+', default: .xz, only: user}
    cores: {names: [-T, --threads], value: '\d+', default: '1'}
    container: {names: [-F, --format], value: xz|auto}
    check: {names: [-C, --check], value: none|crc32|crc64|sha256}
    sizes: {names: [--block-size, -M, --memlimit, --memory, --memlimit-compress], value: '\d+([kKMG](i?B)?|%)?'}
    filter: {pattern: '--(?:lzma2|delta|x86|arm|armthumb|arm64|powerpc|ia64|sparc)(?:=[\w,=]+)?'}
    switch: [-z, --compress, -e, --extreme, --best, --fast, -q, --quiet, -Q, --no-warn, --no-adjust, --no-sparse]
    verbose: {names: [-v, --verbose], only: user}
    unpack: {names: [-d, --decompress, --uncompress, -t, --test, -l, --list], whole: reads a compressed file, only: user}
    help: {names: [-h, --help, -H, --long-help, -V, --version], only: user}
  operands:
    sources: {role: input, repeat: true}
  let:
    bytes: sum(sources, size(#))
    # A piece starts with an empty dictionary, so it must be a good deal longer than one.
    dictionary: '[0.25, 1, 2, 4, 4, 8, 8, 16, 32, 64][int(level)] * 1048576'
  whole:
    - {when: help, why: xz only prints its help or version, fails: true}
    - {when: print && terminal, why: xz writes no compressed data to a terminal, fails: true}
    - {when: 'env("XZ_OPT") + env("XZ_DEFAULTS") != ""', why: XZ_OPT or XZ_DEFAULTS holds further options}
    - when: '!print && any(sources, # endsWith suffix || # matches `\.t?xz$`)'
      why: an input is named like a compressed file
    - when: '!print && any(sources, stat(#).kind != "file" || stat(#).links > 1 || stat(#).special)'
      why: an input is a link, or has a special mode
  threaded: cores != "1"
  overwrite: 'force ? "replace" : "refuse"'
  split:
    - files: sources
      format: bytes
      unit: block
      stage: part{n}
      min_units: 2 * dictionary / 65536
      run: [xz, '{options}', -k, '-T{threads}', '{inputs}']
      cost: {seconds: 'bytes / [25e6, 15e6, 10e6, 6e6, 4e6, 3e6, 2e6, 2e6, 1.8e6, 1.6e6][int(level)]', bytes: bytes / 4}
      outputs:
        - from: '{piece}.xz'
          to: '{print ? "-" : file + suffix}'
          merge: {rule: format, format: xz}
          like: '{file}'
          remove: '{keep ? "" : file}'
  compare:
    - {files: '\.xz$|^-$', run: [xz, -dc, -f, '{file}']}
  probe:
    files: {probe: "zing zing zing\n"}
    steps:
      - run: [xz, -1, -T1, -C, crc32, probe]
      - {run: [xz, -dc, probe.xz], expect: "^zing zing zing\n$"}
  examples:
    - name: replaces its input, and keeps its mode and date
      prepare: [{run: [seq, 60000], stdout: big.txt}, [chmod, '640', big.txt]]
      run: [xz, '-1', big.txt]
    - name: several files, one of them empty, over an earlier output
      files: {empty: '', -odd name.txt.xz: old}
      prepare: [{run: [seq, 50000], stdout: -odd name.txt}, {run: [seq, 30000], stdout: b}]
      run: [xz, -kf0e, -T2, --check=sha256, --, -odd name.txt, empty, b]
    - name: to standard output
      prepare: [{run: [seq, 50000], stdout: a}, {run: [seq, 30000], stdout: b}]
      run: [xz, -c, --fast, a, b]
    - name: an existing output is the app's to refuse
      files: {a: text, a.xz: old}
      run: [xz, a]
      whole: true
