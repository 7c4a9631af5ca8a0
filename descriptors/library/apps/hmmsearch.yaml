version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0', covers: HMMER 3.3}
app:
  name: hmmsearch
  summary: Searches by profiles. The sequences are never cut, since E-values depend on their number.
  form:
    title: HMMER search
    about: Find the proteins that fit profiles
    icon: search
    install: Install the hmmer package.
    accepts: [hmm]
    presets:
      - name: Find proteins
        task: Search sequences
        about: A table of the sequences that fit each profile.
        parameters:
          sequences: {label: Sequences, file: true}
        output: '{stem(file)}-hits.txt'
        run: [hmmsearch, --noali, --tblout, '{output}', '{file}', '{sequences}']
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
    kind: {names: [--tformat], value: '(?i)fasta'}
    # The report names the number of threads, so a piece keeps the user's.
    cores: {names: [--cpu], value: '\d\d?'}
    unfiltered: {names: [--max], work: '30'}
    switch: [--acc, --noali, --notextw, --cut_ga, --cut_nc, --cut_tc, --nobias, --nonull2]
    pieceFile: {pattern: 'zing-(?:sequences|queries)', only: piece}
    help: {names: [-h], only: user}
  operands:
    queries: {role: input}
    database: {value: '[^-].*', only: user}
  whole:
    - {when: help, why: hmmsearch only prints its help, fails: true}
    - {when: 'database == "" || parsed[-2].key != "queries"', why: 'hmmsearch takes its options, then the profiles, then the sequences', fails: true}
    - when: 'let names = map(filter(parsed, .key in ["report", "table", "domains", "pfam"]), .key); len(uniq(names)) < len(names)'
      why: an output is named twice
    - {when: 'exists(queries + ".h3m")', why: 'hmmsearch would read the pressed copy of {queries}; give it a copy under another name to split'}
    - {when: 'env("HMMER_NCPU") != ""', why: the environment holds further settings}
    - when: '!(read(database, 4096) matches `^\s*>`) || lower(database) matches `\.(gz|gb|sto|stk|afa|a2m|phy|aln)$`'
      why: the sequences are not in plain FASTA
  shared:
    - {files: '[database]', as: zing-sequences}
  # The report may be meant for /dev/null.
  scratch: zing-report
  salvage:
    - {when: 'table + domains + pfam == ""', starts: '^Query: ', footer: "[ok]\n"}
  split:
    - files: queries
      format: hmm
      unit: profile
      stage: zing-queries
      run:
        - hmmsearch
        - '{report == "" ? [] : ["-o", "zing-report"]}'
        - '{table == "" ? [] : ["--tblout", "zing-table"]}'
        - '{domains == "" ? [] : ["--domtblout", "zing-domains"]}'
        - '{pfam == "" ? [] : ["--pfamtblout", "zing-pfam"]}'
        - '{options}'
        - '{inputs}'
        - zing-sequences
      stdout: '{report == "" ? "zing-report" : ""}'
      cost: {seconds: 'size(queries) * (size(database) / 3e12 + 1e-7) * (1 + work)', startup: 0.02, bytes: size(queries)}
      outputs:
        - when: report != "/dev/null"
          from: zing-report
          to: '{report == "" ? "-" : report}'
          rewrite:
            - {find: '^# query HMM file: +(.*)', to: '{queries}'}
            - {find: '^# target sequence database: +(.*)', to: '{database}'}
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
            - {find: '^# Option settings: .* (zing-queries zing-sequences) \n', to: '{queries} {database}'}
            - {find: '^# Option settings: .*? --pfamtblout (zing-pfam) ', to: '{pfam}'}
            - {find: '^# Option settings: .*? --domtblout (zing-domains) ', to: '{domains}'}
            - {find: '^# Option settings: .*? --tblout (zing-table) ', to: '{table}'}
            - {find: '^# Option settings: \S+ -o (zing-report) ', to: '{report}'}
          # The heading is as wide as the first profile's hits, and the trailer has the date.
          merge: &rows {rule: concatenate, header: {lines: 3, varies: true}, footer: &dated {lines: 10, varies: true}}
        - {when: domains != "", from: zing-domains, to: '{domains}', rewrite: *trailer, merge: *rows}
        - {when: pfam != "", from: zing-pfam, to: '{pfam}', rewrite: *trailer, merge: {rule: concatenate, footer: *dated}}
  compare:
    - {files: '.*', run: [sed, -E, '/^# (CPU time|Mc.sec|Date|Current dir):/d', '{file}']}
  probe:
    files: {p.fa: ">p\nMAWKHCDEFRYQMNPTVWHCKDFE\n"}
    steps:
      - [hmmbuild, --amino, --cpu, '0', --EmN, '20', --EvN, '20', --EfN, '20', p.hmm, p.fa]
      - {run: [hmmsearch, --cpu, '0', p.hmm, p.fa], expect: ['# HMMER [\w.]+', '== domain 1 +score: [\d.]+ bits']}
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
      run: [hmmsearch, data/all.hmm, my proteins.fa]
    - name: every table at once
      files: *sequences
      prepare: *profiles
      run: [hmmsearch, --cpu, '1', --domtblout, d.txt, -E, 1e-3, --noali, --tblout=hits 1.txt, --pfamtblout, p.txt, -o, data/report, data/all.hmm,
        my proteins.fa]
    - name: only a table
      files: *sequences
      prepare: *profiles
      run: [hmmsearch, -o, /dev/null, --tblout, hits, --acc, -Z, '100', --domT=3, data/all.hmm, my proteins.fa]
    - name: a random seed
      files: *sequences
      prepare: *profiles
      run: [hmmsearch, --seed, '0', data/all.hmm, my proteins.fa]
      whole: true
