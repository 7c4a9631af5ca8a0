version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0', covers: minimap2 2.24}
app:
  name: minimap2
  summary: Maps reads by records, and pairs together. Every piece gets the whole reference.
  form:
    title: minimap2
    about: Map sequencing reads to a reference
    icon: search
    install: Install the minimap2 package.
    accepts: [fastq, fq, fasta, fa]
    presets:
      - name: Map long reads
        task: Search sequences
        about: Alignments in SAM format.
        parameters:
          reference: {label: Reference, file: true}
          kind: {label: Reads, choices: {Nanopore: map-ont, PacBio HiFi: map-hifi, Spliced: splice}}
        output: '{stem(file)}.sam'
        run: [minimap2, -a, -x, '{kind}', -o, '{output}', '{reference}', '{file}']
  options:
    preset: {names: [-x], value: 'sr|short|map-(ont|pb|hifi|iclr)|lr:hq(ae)?|asm(5|10|20)|splice(:hq)?|cdna|ava-(ont|pb)', repeat: true}
    sam: {names: [-a], work: '2'}
    aligned: {names: [-c], pattern: '--cs(?:=(?:short|long))?', work: '2'}
    target: {names: [-o], role: output, only: user}
    cores: {names: [-t], value: '\d+', default: '3'}
    figure:
      names: [-k, -w, -f, -U, -g, -G, -F, -r, -n, -m, -M, -p, -N, -A, -B, -O, -E, -C, -z, -s, -K, --seed, --end-bonus, --score-N, --junc-bonus]
      value: '[\d.,]+[kKmMgG]?'
    strand: {names: [-u], value: '[fbrn]'}
    group: {names: [-R], value: '.+'}
    choice: {pattern: '--splice-flank=(?:yes|no)'}
    secondary: {names: [--secondary], value: yes|no}
    part: {names: [-I], value: '([4-9]|\d\d+)[gG]'}
    junctions: {names: [--junc-bed, --alt], role: side}
    switch: [-H, -X, -D, -P, -L, -Y, -y, -Q, '-2', --MD, --eqx, --sam-hit-only, --paf-no-hit, --for-only, --rev-only, --no-end-flt, --hard-mask-level]
    index: {names: [-d], value: .+, whole: saves the index, only: user}
    help: {names: [-h, --help, -V, --version], only: user}
  operands:
    reference: {role: side}
    reads: {role: input, repeat: true}
  let:
    paired: 'any(preset, # in ["sr", "short"])'
    isFastq: 'all(reads, # matches `(?i)\.f(ast)?q(\.gz)?$`)'
    bytes: 'sum(reads, size(#) * (lower(ext(#)) == ".gz" ? 3.5 : 1))'
    # As in ketopt, the options move ahead of the files.
    line: 'let files = concat([reference], reads); join(concat(filter(argv[1:], # not in files), files), " ")'
  whole:
    - {when: help, why: minimap2 only prints its help or version, fails: true}
    - {when: len(reads) == 0, why: the command names no reads}
    - {when: '!isFastq && any(reads, !(# matches `(?i)\.(fa|fasta|fna|fas)(\.gz)?$`))', why: the reads are not all named as FASTQ or all as FASTA}
    - {when: paired && len(reads) != 2, why: '-x sr pairs neighbouring reads, so it splits only with two files of mates'}
    - {when: 'any(reads, lower(ext(#)) != ".gz" && read(#, 4096) matches `\r[^\n]`)', why: the reads have lines that end in CR alone}
    - {when: 'lower(ext(reference)) != ".mmi" && size(reference) > 4e9', why: the reference is indexed in several parts}
  threaded: cores != "1"
  ignore: '^\[M::'
  split:
    - when: isFastq
      format: fastq
      <<: &reads
        files: 'paired ? reads[:1] : reads'
        mates: 'paired ? reads[1:] : []'
        unit: read
        run: [minimap2, '{options}', -t, '{threads}', '{staged(reference)}', '{inputs}']
        # An index in several parts lists all reads for each part in turn.
        agree: 'len(findAll(pieceErrors, `loaded/built the index`)) == 1 ? "one index" : "an index in parts, from read " + string(from + 1)'
        cost:
          seconds: bytes * 6e-8 * (1 + work)
          startup: '0.02 + size(reference) * (ext(reference) == ".mmi" ? 2e-9 : ext(reference) == ".gz" ? 2e-7 : 5e-8)'
          bytes: 'sam ? 1.3 * bytes : 0.1 * bytes'
        outputs:
          - when: sam
            to: '{target == "" ? "-" : target}'
            rewrite: {find: '^@PG\tID:minimap2\t.*?\tCL:minimap2 (.*)', to: '{line}'}
            merge: {rule: concatenate, header: {while: '^@'}}
          - {when: '!sam', to: '{target == "" ? "-" : target}', merge: concatenate}
    - {format: fasta, <<: *reads}
  probe:
    files:
      probe.fa: ">p\nGATTACAGGCTTAACCGGATCGTAGCTAGGCTAATCGGATTCAGCTAGCATCGGATATCGCGATTAGCTAGCTTAGGCATCGATCGGCTAAGCTTAGC\n"
    steps:
      - {run: [minimap2, --version], expect: '^\d[\w.-]+'}
      - {run: [minimap2, -c, -x, sr, probe.fa, probe.fa], expect: 'p\t98\t.*'}
  examples:
    - name: gzipped pairs to SAM, with an option after the files
      files: &sample
        sample.awk: |
          function bases(n,  s) { while (n--) s = s substr("ACGT", 1 + int(4 * rand()), 1); return s }
          function reverse(s,  r, i) { for (i = length(s); i; i--) r = r substr("TGCA", index("ACGT", substr(s, i, 1)), 1); return r }
          function put(file, name, s,  q) { q = s; gsub(/./, "@", q); print "@" name "\n" s "\n+\n" q > file }
          BEGIN {
            repeat = bases(400); genome = bases(1500) repeat bases(900) repeat bases(700)
            print ">chr1\n" genome > "ref.fa"
            for (n = 0; n < 41; n++) {
              at = 1 + int(3400 * rand())
              put("r_1.fq", "r" n "/1", substr(genome, at, 60) bases(n % 3) substr(genome, at + 61, 40))
              put("r_2.fq", "r" n "/2", n % 7 ? reverse(substr(genome, at + 200, 80 + n)) : bases(90))
              print ">long" n " a comment\n" substr(genome, at, 250) bases(9) substr(genome, at + 255, 200) > "long reads.fa"
            }
          }
      prepare: [[awk, -f, sample.awk], [gzip, r_1.fq, r_2.fq]]
      run: [minimap2, -ax, sr, -R, '@RG\tID:a\tSM:b c', ref.fa, r_1.fq.gz, r_2.fq.gz, -o, out.sam, -t2]
    - name: long reads to PAF
      files: *sample
      prepare: &unpacked [[awk, -f, sample.awk]]
      run: [minimap2, -cx, map-ont, --cs, --secondary=no, ref.fa, long reads.fa]
    - name: reads against themselves, from two files
      files: *sample
      prepare: *unpacked
      run: [minimap2, -x, ava-ont, -m, '30', r_1.fq, r_1.fq, r_2.fq]
    - name: one file that may hold pairs
      files: *sample
      prepare: *unpacked
      run: [minimap2, -ax, sr, ref.fa, r_1.fq]
      whole: true
