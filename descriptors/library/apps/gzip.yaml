version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: gzip 1.12}
app:
  name: gzip
  summary: Compresses files in parts, and joins them into one member.
  form:
    title: Gzip
    about: Compress files that open anywhere
    icon: archive
    install: Install the gzip package.
    presets:
      - name: Compress
        task: Compress files
        about: Smaller copies that open anywhere. The original stays.
        parameters:
          level: {label: Effort, choices: {Normal: '6', Strongest: '9', Fast: '1'}}
        output: '{base(file)}.gz'
        run: [gzip, -k, '-{level}', '{file}']
  options:
    level: {pattern: '-([1-9])|--(best|fast)', default: '6'}
    keep: [-k, --keep]
    force: {names: [-f, --force], only: user}
    print: {names: [-c, --stdout, --to-stdout], only: user}
    suffix: {names: [-S, --suffix], value: '[^/]{1,30}', default: .gz, only: user}
    switch: [-n, --no-name, -N, --name, --rsyncable, -q, --quiet]
    harmless: {names: [-v, --verbose, -r, --recursive, --synchronous], only: user}
    unpack: {names: [-d, --decompress, --uncompress, -t, --test, -l, --list], whole: reads a compressed file, only: user}
    help: {names: [-h, --help, -V, --version, -L, --license], only: user}
  operands:
    sources: {role: input, repeat: true}
  let:
    piped: 'len(sources) == 0 || sources == ["-"]'
    bytes: sum(sources, size(#))
    strength: 'level == "best" ? 9 : level == "fast" ? 1 : int(level)'
    rate: 'strength > 7 ? 10e6 : strength > 3 ? 20e6 : 60e6'
  whole:
    - {when: help, why: gzip only prints its help or version, fails: true}
    - {when: print && terminal, why: the output goes to a terminal}
    - {when: 'env("GZIP") + env("POSIXLY_CORRECT") != ""', why: GZIP or POSIXLY_CORRECT changes the options}
    - when: 'any(sources, lower(#) endsWith lower(suffix) || # matches `(?i)([.-]gz|[._-]z|\.t[ag]z)$`)'
      why: an input is named like a compressed file
    - when: '!print && !piped && any(sources, stat(#).kind != "file" || stat(#).links > 1 || stat(#).special)'
      why: an input is a link, or has a special mode
  overwrite: 'force ? "replace" : "ask"'
  split:
    - files: sources
      format: bytes
      unit: block
      # gzip stores the file's name and date, so a piece has both.
      stage: '{n}/{base(file)}'
      min_units: 16
      # A start costs nothing, and small pieces arrive sooner and reuse the memory of those before.
      max_units: 256
      run: [gzip, '{options}', -k, '{inputs}']
      cost: {seconds: bytes / rate, bytes: bytes / 3}
      outputs:
        - from: '{piece}.gz'
          to: '{print ? "-" : file + suffix}'
          merge: gzip
          like: '{file}'
          remove: '{keep ? "" : file}'
  pipe:
    when: piped && !terminal
    size: 4 * 1048576
    seconds: 1 / rate
    # A piece's input is a file, whose date gzip would store.
    run: [gzip, '{options}', '{zingFlags.stdinIsFile ? [] : "-n"}']
    merge: gzip
  compare:
    - {files: &packed '\.gz$|^-$', run: [gzip, -dcf, '{file}']}
    # The header has the date, and the last member's trailer has its CRC and size.
    - {files: *packed, run: [head, -c10, '{file}']}
    - {files: *packed, run: [tail, -c8, '{file}']}
  probe:
    files: {probe: "zing zing zing\n"}
    steps:
      - run: [gzip, -n, probe]
      - {run: [gzip, -dc, probe.gz], expect: "^zing zing zing\n$"}
  examples:
    - name: replaces its input, and keeps its mode and date
      prepare: [{run: [seq, 60000], stdout: "it's 100%.txt"}, [chmod, '640', "it's 100%.txt"]]
      run: [gzip, '-9', "it's 100%.txt"]
    - name: several files of one name, kept
      files: {one/a: short, two/a.gz: old}
      prepare: [{run: [seq, 60000], stdout: two/a}]
      run: [gzip, -kfn, one/a, two/a]
    - name: to standard output
      prepare: [{run: [seq, 60000], stdout: a}]
      run: [gzip, -c, --rsyncable, --best, a]
