version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: HMMER 3.3}
app:
  name: hmmscan
  summary: Searches by sequences. The profiles are never cut, since E-values depend on their number.
  form:
    title: HMMER
    about: Find known domains in proteins
    icon: search
    install: Install the hmmer package.
    accepts: [fa, fasta, faa, fas, pep]
    presets:
      - name: Find domains
        task: Search sequences
        about: A table of the domains in each sequence.
        parameters:
          profiles: {label: Profiles (after hmmpress), file: true}
          evalue: {label: Largest E-value, value: '[\d.]+(e-?\d+)?', default: '1e-5'}
        output: '{stem(file)}-domains.txt'
        run: [hmmscan, --noali, -E, '{evalue}', --domtblout, '{output}', '{profiles}', '{file}']
  options:
    report: {names: [-o], role: output}
    table: {names: [--tblout], role: output}
    domains: {names: [--domtblout], role: output}
    pfam: {names: [--pfamtblout], role: output}
    threshold:
      names: [-E, -T, --domE, --domT, --incE, --incT, --incdomE, --incdomT, --F1, --F2, --F3, -Z, --domZ, --textw]
      value: '[-+]?[\d.]+([eE][-+]?\d+)?'
    # With a seed of 0, no two runs agree.
    seed: {names: [--seed], value: '[1-9]\d*'}
    kind: {names: [--qformat], value: '(?i)fasta'}
    # The report names the number of threads, so a piece keeps the user's.
    cores: {names: [--cpu], value: '\d\d?'}
    unfiltered: {names: [--max], work: '30'}
    switch: [--acc, --noali, --notextw, --cut_ga, --cut_nc, --cut_tc, --nobias, --nonull2]
    pieceFile: {pattern: 'zing-(?:profiles|queries(?:\.gz)?)', only: piece}
    help: {names: [-h], only: user}
  operands:
    database: {value: '[^-].*', only: user}
    queries: {role: input}
  let:
    pressed: 'map([".h3m", ".h3i", ".h3f", ".h3p"], database + #)'
    packed: queries endsWith ".gz"
  whole:
    - {when: help, why: hmmscan only prints its help, fails: true}
    - {when: 'queries == "" || parsed[-2].key != "database"', why: 'hmmscan takes its options, then the profiles, then the sequences', fails: true}
    - when: 'let names = map(filter(parsed, .key in ["report", "table", "domains", "pfam"]), .key); len(uniq(names)) < len(names)'
      why: an output is named twice
    - {when: 'any(pressed, !isFile(#))', why: '{database} has not been through hmmpress'}
    - {when: 'env("HMMER_NCPU") != ""', why: the environment holds further settings}
    - when: 'packed ? !(queries matches `\.(fa|fasta|faa|pep)\.gz$`) : !(read(queries, 4096) matches `^\s*>`) ||
        lower(queries) matches `\.(gz|gb|sto|stk|afa|a2m|phy|aln)$`'
      why: the sequences are not in FASTA
  shared:
    - {files: pressed, as: 'zing-profiles{ext(file)}'}
  # The report may be meant for /dev/null.
  scratch: zing-report
  salvage:
    - {when: 'table + domains + pfam == ""', starts: '^Query: ', footer: "[ok]\n"}
  split:
    - files: queries
      format: fasta
      unit: sequence
      stage: 'zing-queries{packed ? ".gz" : ""}'
      run:
        - hmmscan
        - '{report == "" ? [] : ["-o", "zing-report"]}'
        - '{table == "" ? [] : ["--tblout", "zing-table"]}'
        - '{domains == "" ? [] : ["--domtblout", "zing-domains"]}'
        - '{pfam == "" ? [] : ["--pfamtblout", "zing-pfam"]}'
        - '{options}'
        - zing-profiles
        - '{inputs}'
      stdout: '{report == "" ? "zing-report" : ""}'
      cost: {seconds: 'size(queries) * (size(database + ".h3f") / 3e11 + 1e-6) * (1 + work)', startup: 0.02, bytes: size(queries) * 10}
      outputs:
        - when: report != "/dev/null"
          from: zing-report
          to: '{report == "" ? "-" : report}'
          rewrite:
            - {find: '^# query sequence file: +(.*)', to: '{queries}'}
            - {find: '^# target HMM database: +(.*)', to: '{database}'}
            - {find: '^# output directed to file: +(.*)', to: '{report}'}
            - {find: '^# per-seq hits tabular output: +(.*)', to: '{table}'}
            - {find: '^# per-dom hits tabular output: +(.*)', to: '{domains}'}
            - {find: '^# pfam-style tabular hit output: +(.*)', to: '{pfam}'}
          merge: {rule: concatenate, header: {until: '^Query:'}, footer: 1}
        - when: table != ""
          from: zing-table
          to: '{table}'
          rewrite: &trailer
            - {find: '^# Query file: +(.*)', to: '{queries}'}
            - {find: '^# Target file: +(.*)', to: '{database}'}
            - {find: '^# Current dir: +(.*)', to: '{absolute(".")}'}
            - {find: '^# Option settings: .* (zing-profiles zing-queries\S*) \n', to: '{database} {queries}'}
            - {find: '^# Option settings: .*? --pfamtblout (zing-pfam) ', to: '{pfam}'}
            - {find: '^# Option settings: .*? --domtblout (zing-domains) ', to: '{domains}'}
            - {find: '^# Option settings: .*? --tblout (zing-table) ', to: '{table}'}
            - {find: '^# Option settings: \S+ -o (zing-report) ', to: '{report}'}
          # The heading is as wide as the first sequence's hits, and the trailer has the date.
          merge: &rows {rule: concatenate, header: {lines: 3, varies: true}, footer: &dated {lines: 10, varies: true}}
        - {when: domains != "", from: zing-domains, to: '{domains}', rewrite: *trailer, merge: *rows}
        - {when: pfam != "", from: zing-pfam, to: '{pfam}', rewrite: *trailer, merge: {rule: concatenate, footer: *dated}}
  compare:
    - {files: '.*', run: [sed, -E, '/^# (CPU time|Mc.sec|Date|Current dir):/d', '{file}']}
  probe:
    files: {p.fa: ">p\nMAWKHCDEFRYQMNPTVWHCKDFE\n"}
    steps:
      - [hmmbuild, --amino, --cpu, '0', --EmN, '20', --EvN, '20', --EfN, '20', p.hmm, p.fa]
      - [hmmpress, p.hmm]
      - {run: [hmmscan, --cpu, '0', p.hmm, p.fa], expect: ['# HMMER [\w.]+', '== domain 1 +score: [\d.]+ bits']}
  examples:
    - name: the report, on standard output
      files: &sequences
        family.sto: |
          # STOCKHOLM 1.0
          #=GF ID first
          a MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQ
          //
          # STOCKHOLM 1.0
          #=GF ID a_family_with_a_very_long_name
          b GSHMWCDEYRKNPLTFHHCQWMEDYAGRKVNPF
          //
        my proteins.fa: |
          >p1 first
          MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQAPILSRVGDGTQDNLSG
          >p2 with no hit
          PPGPPGPPGAAPG
          >a_sequence_with_a_very_long_name
          GSHMWCDEYRKNPLTFHHCQWMEDYAGRKVNPFTICWHEMQYDRG
          >p4 with both
          GSHMWCDEYRKNPLTFHHCQWMEDYAGRKVNPF
          MKTAYIAKQRQLSFVKSHWSRQLEERLGLIEVQ
      prepare: &profiles
        - [mkdir, data]
        - [hmmbuild, --amino, --cpu, '0', --EmN, '20', --EvN, '20', --EfN, '20', data/all.hmm, family.sto]
        - [hmmpress, data/all.hmm]
      run: [hmmscan, data/all.hmm, my proteins.fa]
    - name: every table at once
      files: *sequences
      prepare: *profiles
      run: [hmmscan, --cpu, '1', --domtblout, d.txt, -E, 1e-3, --noali, --tblout=hits 1.txt, --pfamtblout, p.txt, -o, data/report, data/all.hmm, my proteins.fa]
    - name: only a table
      files: *sequences
      prepare: *profiles
      run: [hmmscan, -o, /dev/null, --tblout, hits, --acc, -Z, '100', --domT=3, data/all.hmm, my proteins.fa]
    - name: gzipped sequences
      files: *sequences
      prepare:
        - [hmmbuild, --amino, --cpu, '0', --EmN, '20', --EvN, '20', --EfN, '20', all.hmm, family.sto]
        - [hmmpress, all.hmm]
        - {run: [gzip, -c, my proteins.fa], stdout: p.fa.gz}
      run: [hmmscan, --tblout, hits, all.hmm, p.fa.gz]
    - name: a random seed
      files: *sequences
      prepare: *profiles
      run: [hmmscan, --seed, '0', data/all.hmm, my proteins.fa]
      whole: true
