version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1'}
format:
  name: fastq
  description: Sequencing reads, by records of four lines.
  extensions: [fastq, fq]
  gzip: true
  grammar:
    - name: utf16
      pattern: '(\xFF\xFE|\xFE\xFF)?'
      expect: utf16 == ""
      else: the file is in UTF-16; save it as UTF-8
    # A byte order mark and blank lines.
    - {name: preamble, pattern: '(\xEF\xBB\xBF)?([ \t]*[\r\n])*'}
    - type: units
  units:
    # Lines are counted, because a line of qualities may also start with "@".
    text: {lines: ["@", "", "+", ""], loneCR: true}
  edits:
    - {delete: preamble, where: from > 0}
