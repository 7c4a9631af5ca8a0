version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: BLAST+ 2.12}
app:
  name: blast
  programs: [blastp, blastn, blastx, tblastn, tblastx]
  summary: Searches by queries. The database is never cut, since E-values depend on its size.
  form:
    title: BLAST
    about: Search biological sequences
    icon: search
    install: Install the ncbi-blast+ package.
    accepts: [fa, fasta, faa, fna, fas]
    presets:
      - name: Search a FASTA file
        task: Search sequences
        about: A table of the hits for each query.
        parameters:
          search: {label: Search, choices: {Proteins in proteins: blastp, DNA in DNA: blastn, DNA in proteins: blastx, Proteins in DNA: tblastn}}
          subject: {label: Look in, file: true}
          evalue: {label: Largest E-value, value: '[\d.]+(e-?\d+)?', default: '1e-5'}
        output: '{stem(file)}-hits.tsv'
        run: ['{search}', -query, '{file}', -subject, '{subject}', -evalue, '{evalue}', -outfmt, '6', -out, '{output}']
  syntax: word
  options:
    query: {names: [-query], role: input, default: '-'}
    report: {names: [-out], role: output, default: '-', only: user}
    database: {names: [-db], value: '[^\s"]+', only: user}
    pieceDatabase: {pattern: '-db=db/([\w.+-]+)', only: piece}
    pieceCores: {pattern: '-num_threads=(\d+)', only: piece}
    subject: {names: [-subject], role: side}
    layout: {names: [-outfmt], value: '\s*\d+( +[\w=,;|@]+)*\s*', default: '0'}
    task: {names: [-task], value: '[\w-]+'}
    cores: {names: [-num_threads], value: '[1-9]\d*', default: '1', only: user}
    threading: {names: [-mt_mode], value: '[012]', only: user}
    list:
      names: [-gilist, -seqidlist, -taxidlist, -negative_gilist, -negative_seqidlist, -negative_taxidlist]
      role: side
    word: {names: [-word_size], value: '\d+'}
    scoring: {names: [-penalty, -reward, -template_type, -template_length], value: '[\w-]+'}
    ungapped: {names: [-ungapped], whole: gives hits that depend on the other queries in BLAST's batch}
    setting:
      names: [-evalue, -gapopen, -gapextend, -matrix, -threshold, -comp_based_stats, -seg, -dust, -soft_masking,
        -strand, -query_gencode, -db_gencode, -max_intron_length, -perc_identity, -qcov_hsp_perc, -max_hsps,
        -max_target_seqs, -num_descriptions, -num_alignments, -line_length, -sorthits, -sorthsps, -culling_limit,
        -best_hit_overhang, -best_hit_score_edge, -dbsize, -searchsp, -xdrop_ungap, -xdrop_gap, -xdrop_gap_final,
        -window_size, -off_diagonal_range, -min_raw_gapped_score, -sum_stats,
        -taxids, -negative_taxids, -db_soft_mask, -db_hard_mask, -subject_loc]
      value: '[\w.,+ -]+'
    switch: [-lcase_masking, -show_gis, -no_greedy, -use_sw_tback, -subject_besthit]
    named: [-parse_deflines]
    html: {names: [-html], whole: makes one page of all the queries}
    help: {names: [-h, -help, -version], only: user}
  let:
    style: int(capture(layout, `\d+`))
    letter: 'program in ["blastp", "blastx"] ? "p" : "n"'
    folders: 'concat(["."], filter(split(env("BLASTDB"), ":"), # != ""))'
    # A database is a family of files, found here or else on BLASTDB.
    stem: >-
      find(database startsWith "/" ? [database] : map(folders, # + "/" + database),
      exists(# + "." + letter + "in") || exists(# + "." + letter + "al")) ?? ""
    family: 'sub(base(stem), `\W`, `\$0`) + `(\.\d+)?`'
    volumes: 'stem == "" ? [] : glob(dir(stem), family + `\.` + letter + `[a-z]{2}`)'
    alias: 'exists(stem + "." + letter + "al") ? read(stem + "." + letter + "al") : ""'
    taxonomy: 'filter(map(["taxdb.btd", "taxdb.bti", "taxonomy4blast.sqlite3"], let name = #; find(map(folders, # + "/" + name), exists(#))), # != nil)'
    letters: 'subject != "" ? size(subject) : sum(filter(volumes, # endsWith "sq"), size(#)) * (letter == "n" ? 4 : 1)'
    # Letters of a query times letters of the database, in a second.
    pace: 'program == "blastn" ? (task in ["", "megablast"] ? 2e12 : 5e10) : 1e10'
    perLetter: 'program == "blastn" ? 1e-6 : 5e-5'
    # BLAST searches a batch of queries at once. With short seeds or no gaps, its cut-offs depend on the whole batch.
    independent: >-
      program in ["blastp", "blastx", "tblastn"]
      || program == "blastn" && task in ["", "megablast"] && (word == "" || int(word) >= (scoring == "" ? 16 : 28))
    # A batch with a longer query is searched in chunks (SplitQuery_GetChunkSize), whose ends depend on the queries before it.
    longest: 'program == "blastp" ? 9800 : program == "blastn" ? 4900000 : 19400'
    # Under another name, a long -subject would wrap differently in the pairwise report.
    sameSubject: 'subject == "" || staged(subject) == subject || max(len(subject), len(staged(subject))) <= 20'
    mergeable: 'style in [6, 7, 10] || style == 5 && subject == "" || style == 0 && sameSubject'
    header: '"# Database: " + (subject == "" ? database : "User specified sequence set (Input: " + subject + ")")'
  whole:
    - {when: help, why: '{program} only prints its help or version', fails: true}
    - {when: query == "-", why: the queries come from standard input}
    - {when: (database == "") == (subject == ""), why: the search needs either -db or -subject, fails: true}
    - when: 'any([".", env("HOME"), env("NCBI"), "/etc"], # != "" && exists(# + "/.ncbirc") && read(# + "/.ncbirc") matches `(?im)^\s*(BLASTDB|BATCH_SIZE|BLASTMAT)\w*\s*=`)'
      why: a .ncbirc file holds further settings
    - when: 'any(["BATCH_SIZE", "CHUNK_SIZE", "OVERLAP_CHUNK_SIZE", "BLASTMAT", "BL2SEQ_LEGACY", "OLD_FSC", "ADAPTIVE_CBS"], env(#) != "")'
      why: the environment holds further settings
    - {when: 'database != "" && stem == ""', why: 'there is no database {database}'}
    - when: >-
        any(findAll(alias, `(?m)^[^#\s].*`), !(trim(#) matches `^(TITLE.*|(NSEQ|LENGTH) +\d+|DBLIST( +"?` + family + `"?)+)$`))
      why: the database is an alias for others
    - when: 'let start = read(query, 64000000); !(start matches `^\s*>[ \t]*\S`) || start matches `\n>\s*\n`'
      why: a query has no name, and would be numbered
    # BLAST then searches with the first sequence of that name in its batch.
    - when: 'named && (let names = findAll("\n" + read(query), `\n>\s*(\S+)`); len(groupBy(names, lower(#))) < len(names))'
      why: two queries have the same name
    - when: 'size(query) > longest && longestPart(query, ">") > longest'
      why: 'a query has over {longest} letters, so its hits depend on the queries before it'
  threaded: cores != "1"
  env: {BLAST_USAGE_REPORT: 'false'}
  shared:
    - {files: volumes, as: 'db/{base(file)}'}
    - files: 'layout matches `name|kingdom` || any(parsed, .name contains "taxid") ? taxonomy : []'
  messages: [{find: '^(?:Warning|Error): .*?\bQuery_(\d+)', to: '{int(value) + from}'}]
  # A warning may mean that a query was skipped, or belong to one that isn't kept.
  salvage:
    - when: '!named && layout matches `^\s*(6|10)( +(std|qseqid|qacc|qaccver)( +\w+)*)?\s*$`'
      finished: &quiet '!(pieceErrors matches `Query_|no data|FASTA|Fasta`)'
      names: '(?m)^>([\w.:-]*\w)\s'
      key: '^([^\t,]+)[\t,]'
    - {when: style == 7, finished: *quiet, starts: '^# T?BLAST[NPX] \d', footer: "# BLAST processed {to - from} queries\n"}
  split:
    - when: independent && mergeable
      files: query
      format: fasta
      unit: query
      run:
        - '{program}'
        - '{options}'
        - -query
        - '{inputs}'
        - '{database == "" ? [] : "-db=db/" + base(stem)}'
        - '{threads > 1 && subject == "" ? "-num_threads=" + string(threads) : []}'
      # As a file, it comes back while it grows.
      stdout: zing-report
      # The report of a query that can't be searched depends on its batch. A query with no name is numbered within
      # its piece, and the rule above looks only at the start of a large file.
      agree: >-
        style in [0, 7] && (pieceErrors contains "Karlin-Altschul" || pieceErrors contains "contains no data")
        || size(query) > 64000000 && style != 5 && written("zing-report") contains "Query_"
        ? "the piece from query " + string(from + 1) + " has one that is invalid or has no name" : "all are valid"
      cost: &cost {seconds: size(query) * (letters / pace + perLetter), startup: 0.08 + letters / 1e9, bytes: size(query) * 20}
      outputs: &outputs
        - {when: 'style in [1, 2, 3, 4, 6, 10]', from: zing-report, to: '{report}', merge: concatenate}
        - when: style == 7
          from: zing-report
          to: '{report}'
          rewrite: [{find: '^# Database: .*', to: '{header}'}]
          merge: {rule: concatenate, footer: {from: '^# BLAST processed', sum: 'processed (\d+) queries'}}
        - when: style == 0
          from: zing-report
          to: '{report}'
          rewrite: [{find: '^ *Database: User specified sequence set \(Input: ((?:side|in)\d.*)\)', to: '{subject}'}]
          merge: {rule: concatenate, header: {until: '^Query='}, footer: {from: '^  Database: '}}
        - when: style == 5
          from: zing-report
          to: '{report}'
          rewrite:
            - {find: '^  <BlastOutput_db>([^<]*)', to: '{database}'}
            - {find: '^  <Iteration_message>Query_(\d+)', to: '{int(value) + from}'}
            - {find: '^  <Iteration_message>.+ Query_(\d+)', to: '{int(value) + from}'}
            - {find: '^  <Iteration_(?:iter-num>|query-ID>Query_)(\d+)<', to: '{int(value) + from}'}
          merge:
            rule: concatenate
            header: {until: '^<Iteration>', varies: true}
            footer: {from: '^</BlastOutput_iterations>'}
  why: >-
    {independent ? "-outfmt " + string(style) + " can't be merged here; 6, 7 and 10 split"
    : program == "tblastx" ? "the hits of tblastx depend on all the queries"
    : join(flatten([task in ["", "megablast"] ? [] : "-task " + task, word == "" ? [] : "-word_size " + word]), " with ") + " finds hits that depend on all the queries; megablast splits"}
  pipe:
    when: query == "-"
    collect: [-query, '{file}']
    seconds: letters / pace + perLetter
  unsplit:
    when: 'mergeable || style in [1, 2, 3, 4] && subject == ""'
    run: ['{program}', '{args}', '{database == "" ? [] : "-db=db/" + base(stem)}']
    stdout: zing-report
    cost: *cost
    outputs: *outputs
  probe:
    files:
      n: ">n\nATGGCTTGGAAACATTGTGATGAATTTCGTTATCAAATGAATCCTACTGTTTGGCATTGTAAAGATTTTGAA\n"
      p: ">p\nMAWKHCDEFRYQMNPTVWHCKDFE\n"
    steps:
      - run:
          - '{program}'
          - -query
          - '{program in ["blastp", "tblastn"] ? "p" : "n"}'
          - -subject
          - '{program in ["blastp", "blastx"] ? "p" : "n"}'
          - -outfmt
          - '7'
        expect: ['# T?BLAST[NPX] [\d.]+', '(?m)^[np]\t[np]\t100\.000\t.*']
  examples:
    - name: a table, with the database in a folder
      files: &sequences
        p.fa: |
          >p1 first
          MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQAPILSRVGDGTQDNLSGAEKAVQVKVKALPDAQFEVV
          >p2 second
          MKTAYIAKQRQLSFVKSHWSRQLEERLGLIEVQAPILSRVGDGTQDNLSGAEKAVHVKVKALPDAQ
          >p3
          GSHMWCDEYRKNPLTFHHCQWMEDYAGRKVNPFTICWHEMQYDRG
          >p4 last
          GSHMWCDEYRKNPLTFHHCQWMEDYAGRKVNPF
          TICWHEMQFDRGAAKL
        n.fa: |
          >n1
          ATGAAAACTGCTTATATTGCTAAACAACGTCAAATTTCTTTTGTTAAATCTCATTTTTCTCGTCAACTTGAAGAACGT
          >n2 unlike the others
          GGCCGTACGCGATCCGGAGCTCCGCGATAGGCCTAGCGC
          >n3
          ATGAAAACTGCTTATATTGCTAAACAACGTCAAATTTCTTTTGTTAAATCTCATTGGTCTCGTCAACTTGAAGAACGT
          >n4
          GGTTCTCATATGTGGTGTGATGAATATCGTAAAAATCCTCTTACTTTTCATCATTGTCAATGGATGGAA
      prepare: &proteins [[makeblastdb, -in, p.fa, -dbtype, prot, -out, data/all]]
      run: [blastp, -query, p.fa, -db, data/all, -outfmt, 6 qseqid sseqid evalue stitle, -evalue, 1e-3, -out, hits.tsv]
    - name: the pairwise report, on standard output
      files: *sequences
      prepare: *proteins
      run: [blastx, -query, n.fa, -db, data/all, -num_threads, '2']
    - name: XML, numbered through
      files: *sequences
      prepare: *proteins
      run: [blastp, -query, p.fa, -db, ./data/all, -outfmt, '5', -out, hits.xml]
    - name: a table with comments, against a file
      files: *sequences
      run: [blastn, -query, n.fa, -subject, n.fa, -outfmt, '7']
    - name: a warning about the third query
      files: {q.fa: ">a\nMKTAYIAKQRQ\n>b\nGSHMWCDEYRK\n>c\nXXXXXXXXXXX\n"}
      run: [blastp, -query, q.fa, -subject, q.fa, -outfmt, '6']
    - name: a subject whose name wraps in the report
      files: {a file of subjects with a long name.fa: ">s\nMKTAYIAKQRQ\n", q.fa: ">a\nMKTAYIAKQRQ\n>b\nGSHMWCDEYRK\n"}
      run: [blastp, -query, q.fa, -subject, a file of subjects with a long name.fa]
    - name: short seeds, whose weak hits depend on the batch
      files: *sequences
      run: [blastn, -task, blastn, -query, n.fa, -subject, n.fa, -outfmt, '6']
      whole: true
    - name: tblastx has no gaps
      files: *sequences
      run: [tblastx, -query, n.fa, -subject, n.fa, -outfmt, '6']
      whole: true
    - name: a name that BLAST would look up twice
      files: {q.fa: ">a\nMKTAYIAKQRQ\n>b\nGSHMWCDEYRK\n>a again\nTICWHEMQFDR\n"}
      run: [blastp, -query, q.fa, -subject, q.fa, -outfmt, '6', -parse_deflines]
      whole: true
    - name: JSON can't be merged
      files: *sequences
      run: [blastn, -query, n.fa, -subject, n.fa, -outfmt, '15']
      whole: true
