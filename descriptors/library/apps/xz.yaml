version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: XZ Utils 5.4 to 5.8}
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
        task: Compress files
        about: The smallest files. The original stays.
        parameters:
          level: {label: Effort, choices: {Normal: '6', Strongest: '9', Fast: '1'}}
        output: '{base(file)}.xz'
        run: [xz, -k, '-{level}', '{file}']
  options:
    level: {pattern: '-([0-9])|--(best|fast)', default: '6'}
    extreme: [-e, --extreme]
    keep: [-k, --keep]
    force: {names: [-f, --force], only: user}
    print: {names: [-c, --stdout, --to-stdout], only: user}
    suffix: {names: [-S, --suffix], value: '[^/]+', default: .xz, only: user}
    cores: {names: [-T, --threads], value: '\d+'}
    container: {names: [-F, --format], value: xz|auto}
    check: {names: [-C, --check], value: none|crc32|crc64|sha256}
    blockSize: {names: [--block-size], value: &size '\d+([kKMG](i?B)?)?'}
    # A limit in percent would differ from one machine to the next.
    limit: {names: [-M, --memlimit, --memory, --memlimit-compress], value: *size}
    lzma: {pattern: '--lzma2(|=[\w,=]+)', default: none}
    filter: {pattern: '--(?:delta|x86|arm|armthumb|arm64|powerpc|ia64|sparc|riscv)(?:=[\w,=]+)?'}
    switch: [-z, --compress, -q, --quiet, -Q, --no-warn, --no-adjust, --no-sparse]
    verbose: {names: [-v, --verbose], only: user}
    unpack: {names: [-d, --decompress, --uncompress, -t, --test, -l, --list], whole: reads a compressed file, only: user}
    help: {names: [-h, --help, -H, --long-help, -V, --version], only: user}
  operands:
    sources: {role: input, repeat: true}
  let:
    piped: 'len(sources) == 0 || sources == ["-"]'
    bytes: sum(sources, size(#))
    preset: 'int(lzma contains "preset=" ? capture(lzma, `preset=(\d)`) : lzma != "none" ? 6 : level == "best" ? 9 : level == "fast" ? 0 : level)'
    dictionary: >-
      lzma contains "dict=" ? int(capture(lzma, `dict=(\d+)`)) * 1024 ** indexOf(" KMG", upper(capture(lzma, `dict=\d+([kKMG]?)`)))
      : [0.25, 1, 2, 4, 4, 8, 8, 16, 32, 64][preset] * 1048576
    rate: 'extreme ? 1.3e6 : [25e6, 15e6, 10e6, 6e6, 4e6, 3e6, 2e6, 2e6, 1.8e6, 1.6e6][preset]'
    seconds: bytes / rate
    release: {run: [xz, --robot, --version], pick: 'XZ_VERSION=(\d+)'}
  whole:
    - {when: help, why: xz only prints its help or version, fails: true}
    - {when: print && terminal, why: xz writes no compressed data to a terminal, fails: true}
    - {when: 'env("XZ_OPT") + env("XZ_DEFAULTS") + env("POSIXLY_CORRECT") != ""', why: 'XZ_OPT, XZ_DEFAULTS or POSIXLY_CORRECT changes the options'}
    - when: '!print && any(sources, # endsWith suffix || # matches `\.t?xz$`)'
      why: an input is named like a compressed file
    - when: '!print && !piped && any(sources, stat(#).kind != "file" || stat(#).links > 1 || stat(#).special)'
      why: an input is a link, or has a special mode
  small: seconds < 1.5
  # From 5.6 on, threads are the default. They share out the blocks of one file, each three dictionaries long.
  threaded: 'cores != "1" && (piped || bytes / len(sources) > 3 * dictionary) && (cores != "" || (piped || seconds >= 1.5) && int(release) >= 50050000)'
  overwrite: 'force ? "replace" : "refuse"'
  split:
    - files: sources
      format: bytes
      unit: block
      stage: part{n}
      # A piece starts with an empty dictionary, so it must be a good deal longer than one.
      min_units: 2 * dictionary / 65536
      run: [xz, '{options}', -k, '-T{threads}', '{inputs}']
      cost: {seconds: seconds, bytes: bytes / 4}
      outputs:
        - from: '{piece}.xz'
          to: '{print ? "-" : file + suffix}'
          merge: xz
          like: '{file}'
          remove: '{keep ? "" : file}'
  pipe:
    when: piped && !terminal
    size: max(2 * dictionary, 4 * 1048576)
    seconds: 1 / rate
    run: [xz, '{options}', '-T{threads}']
    merge: xz
  compare:
    - {files: &packed '\.xz$|^-$', run: [xz, -dcf, '{file}']}
    # What a reader gets that stops after one stream, and the header, which names the check.
    - {files: *packed, run: [xz, -dcf, --single-stream, '{file}']}
    - {files: *packed, run: [head, -c12, '{file}']}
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
    - name: a filter chain of the user's own
      prepare: [{run: [seq, 60000], stdout: a}]
      run: [xz, --delta=dist=2, '--lzma2=preset=1,dict=64KiB', -C, crc32, a]
    - name: an existing output is the app's to refuse
      files: {a: text, a.xz: old}
      run: [xz, a]
      whole: true
