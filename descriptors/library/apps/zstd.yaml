version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: Zstandard 1.5}
app:
  name: zstd
  summary: Compresses a batch by file. With --pieces it cuts a file too, into one frame for each piece.
  form:
    title: Zstandard
    about: Compress files that open fast
    icon: archive
    install: Install the zstd package.
    presets:
      - name: Compress
        task: Compress files
        about: Small files that open fast. The original stays.
        parameters:
          level: {label: Effort, choices: {Strong: '15', Strongest: '19', Fast: '3'}}
        output: '{base(file)}.zst'
        run: [zstd, -k, '-{level}', '{file}']
  options:
    level: {pattern: '-(\d{1,2})', default: '3'}
    long: {pattern: '--long(|=\d\d)', default: none}
    cores: {pattern: '-T(\d+)|--threads=(\d+)'}
    single: [--single-thread]
    fast: {pattern: '--fast(?:=\d+)?'}
    keep: {names: [-k, --keep], only: user}
    delete: {names: [--rm], only: user}
    force: {names: [-f, --force], only: user}
    print: {names: [-c, --stdout], only: user}
    target: {names: [-o], role: output, only: user}
    folder: {names: [--output-dir-flat], value: .+, only: user}
    dictionary: {names: [-D], role: side}
    quiet: [-q, --quiet]
    chatter: {names: [-v, --verbose, --progress, --no-progress], only: user}
    switch: [-z, --compress, --ultra, --check, -C, --no-check, --no-dictID, --rsyncable, --format=zstd, --content-size,
      --no-content-size, --compress-literals, --no-compress-literals, --row-match-finder, --no-row-match-finder]
    tuning: {pattern: '-B\d+(?:[KM]i?B?)?|--zstd=[\w,=]+|--auto-threads=(?:physical|logical)'}
    unpack: {names: [-d, --decompress, --uncompress, -t, --test, -l, --list], whole: reads a compressed file, only: user}
    help: {names: [-h, -H, --help, -V, --version], only: user}
  operands:
    sources: {role: input, repeat: true}
  let:
    piped: 'len(sources) == 0 || sources == ["-"]'
    bytes: sum(sources, size(#))
    strength: 'fast ? 0 : int(level)'
    rate: 'strength > 18 ? 2e6 : strength > 15 ? 4e6 : strength > 12 ? 10e6 : strength > 4 ? 50e6 : 250e6'
    seconds: bytes / rate
    release: {run: [zstd, -V], pick: 'v(\d+\.\d+\.\d+)'}
    askedThreads: 'cores != "" ? cores : env("ZSTD_NBTHREADS")'
    window: '2 ** (long == "none" ? (strength > 19 ? strength + 5 : strength > 16 ? 23 : 22) : long == "" ? 27 : int(long[1:]))'
  whole:
    - {when: 'len(sources) == 1 && !piped && !zingFlags.share', why: 'one zstd frame can''t be cut; --pieces N splits the file into several'}
    - {when: help, why: zstd only prints its help or version, fails: true}
    - {when: print && terminal, why: the output goes to a terminal}
    - {when: 'env("ZSTD_CLEVEL") != ""', why: ZSTD_CLEVEL sets the level}
    - {when: 'target != "" && (len(sources) > 1 || target == "-" || target in sources)', why: -o doesn't name one new file for one input}
    - when: 'count([print, target != "", folder != ""]) > 1 || delete && keep'
      why: the options contradict each other
    - {when: '!piped && any(sources, stat(#).kind != "file" || stat(#).special)', why: 'an input is a link, or has a special mode'}
    # Frames can't be joined without the encoder's state, and some readers stop after the first.
    - when: 'len(sources) == 1 && !zingFlags.share'
      why: cutting one file would give several zstd frames, which --pieces allows
  small: seconds < 1.5
  # From 1.5.7 on, threads are the default. They share out the parts of one file, each four windows long.
  threaded: >-
    !single && askedThreads != "1" && bytes / len(sources) > 4 * window
    && (askedThreads != "" || seconds >= 1.5 && !(release matches `^1\.([0-4]\.|5\.[0-6]$)`))
  ignore: '(%|x) +\(.* => .*\) *$|^ *$'
  overwrite: 'force ? "replace" : quiet ? "refuse" : "ask"'
  split:
    - when: zingFlags.pieces > 0
      format: bytes
      unit: block
      min_units: 2 * window / 65536
      <<: &piece
        files: sources
        run: [zstd, '{options}', '{single ? [] : "-T" + string(threads)}', '{inputs}']
        cost: {seconds: seconds, bytes: bytes / 3}
        outputs:
          - from: '{piece}.zst'
            to: '{print ? "-" : target != "" ? target : folder != "" ? folder + "/" + base(file) + ".zst" : file + ".zst"}'
            merge: concatenate
            like: '{file}'
            remove: '{delete ? file : ""}'
    - {unit: file, max_units: 1000, <<: *piece}
  pipe:
    when: piped && !terminal && zingFlags.pieces > 0 && target + folder == ""
    size: 2 * window
    seconds: 1 / rate
    run: [zstd, '{options}', '{single ? [] : "-T" + string(threads)}']
    merge: concatenate
  compare:
    - {files: '\.zst$|^-$', run: [zstd, -dcf, --long=31, '{file}']}
  probe:
    files: {probe: "zing zing zing\n"}
    steps:
      - run: [zstd, -q, -T1, probe]
      - {run: [zstd, -dc, probe.zst], expect: "^zing zing zing\n$"}
  examples:
    - name: keeps its input, and copies its mode and date
      prepare: [{run: [seq, 60000], stdout: big.txt}, [chmod, '604', big.txt]]
      run: [zstd, '-9', big.txt]
    - name: to a named file, deleting the input
      files: {out.zst: old}
      prepare: [{run: [seq, 60000], stdout: big.txt}, [chmod, '600', big.txt]]
      run: [zstd, --long, -T0, --rm, -qf, big.txt, -o, out.zst]
    - name: several files into a folder
      files: {packed/other: text}
      prepare: [{run: [seq, 50000], stdout: a}, {run: [seq, 30000], stdout: b}]
      run: [zstd, --fast=2, --output-dir-flat, packed, a, b]
    - name: a level that it lowers, with a warning
      prepare: [{run: [seq, 30000], stdout: a}]
      run: [zstd, '-22', a]
    - name: to standard output
      prepare: [{run: [seq, 60000], stdout: a}]
      run: [zstd, -c12, a]
