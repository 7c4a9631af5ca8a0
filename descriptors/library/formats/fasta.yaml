version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1'}
format:
  name: fasta
  description: Sequences, by records that start with ">".
  extensions: [fasta, fa, faa, fna, ffn, frn, fas, fsa, mpfa, pep]
  gzip: true
  grammar:
    - name: utf16
      pattern: '(\xFF\xFE|\xFE\xFF)?'
      expect: utf16 == ""
      else: the file is in UTF-16; save it as UTF-8
    # A byte order mark, blank lines and comments.
    - name: preamble
      pattern: '(\xEF\xBB\xBF)?(([ \t]*|[;#][^\r\n]*)([\r\n]|$))*'
      expect: peek(1) in [">", ""]
      else: a sequence must start with a line that begins with ">"
    - type: units
  units:
    text: {marker: ">", loneCR: true}
  edits:
    - {delete: preamble, where: from > 0}
