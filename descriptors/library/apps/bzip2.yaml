version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: bzip2 1.0}
app:
  name: bzip2
  summary: Compresses files in parts, and joins them into one stream.
  form:
    title: Bzip2
    about: Compress text and logs
    icon: archive
    install: Install the bzip2 package.
    presets:
      - name: Compress
        task: Compress files
        about: For text and logs. The original stays.
        parameters:
          level: {label: Effort, choices: {Strongest: '9', Fast: '1'}}
        output: '{base(file)}.bz2'
        run: [bzip2, -k, '-{level}', '{file}']
  options:
    keep: [-k, --keep]
    force: {names: [-f, --force], only: user}
    print: {names: [-c, --stdout], only: user}
    switch: ['-1', '-2', '-3', '-4', '-5', '-6', '-7', '-8', '-9', --best, --fast, -z, --compress, -s, --small, -q, --quiet]
    verbose: {names: [-v, --verbose], only: user}
    unpack: {names: [-d, --decompress, -t, --test], whole: reads a compressed file, only: user}
    help: {names: [-h, --help, -V, --version, -L, --license], only: user}
  operands:
    sources: {role: input, repeat: true}
  let:
    piped: 'len(sources) == 0 || sources == ["-"]'
    bytes: sum(sources, size(#))
  whole:
    - {when: help, why: bzip2 only prints its help or version, fails: true}
    - {when: print && terminal, why: bzip2 writes no compressed data to a terminal, fails: true}
    - {when: 'env("BZIP2") + env("BZIP") != ""', why: BZIP2 or BZIP holds further options}
    - {when: 'any(sources, # matches `\.t?bz2?$`)', why: an input is named like a compressed file}
    - when: '!print && !piped && any(sources, stat(#).kind != "file" || stat(#).links > 1 || stat(#).special)'
      why: an input is a link, or has a special mode
  overwrite: 'force ? "replace" : "refuse"'
  split:
    - files: sources
      format: bytes
      unit: block
      min_units: 40
      max_units: 256
      run: [bzip2, '{options}', -k, '{inputs}']
      cost: {seconds: bytes / 12e6, bytes: bytes / 4}
      outputs:
        - from: '{piece}.bz2'
          to: '{print ? "-" : file + ".bz2"}'
          merge: bzip2
          like: '{file}'
          remove: '{keep ? "" : file}'
  pipe:
    when: piped && !terminal
    size: 4 * 900000
    seconds: 1 / 12e6
    run: [bzip2, '{options}']
    merge: bzip2
  compare:
    - {files: &packed '\.bz2$|^-$', run: [bzip2, -dcf, '{file}']}
    # The header has the block size.
    - {files: *packed, run: [head, -c4, '{file}']}
  probe:
    files: {probe: "zing zing zing\n"}
    steps:
      - run: [bzip2, probe]
      - {run: [bzip2, -dc, probe.bz2], expect: "^zing zing zing\n$"}
  examples:
    - name: replaces its input, and keeps its mode and date
      prepare: [{run: [seq, 60000], stdout: big.txt}, [chmod, '640', big.txt]]
      run: [bzip2, big.txt]
    - name: several files to standard output
      prepare: [{run: [seq, 50000], stdout: a}, {run: [seq, 30000], stdout: b}]
      run: [bzip2, -1ck, a, b]
