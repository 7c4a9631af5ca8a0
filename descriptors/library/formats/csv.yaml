version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: csv
  description: A table with commas, semicolons, tabs or bars between cells, by rows. Every piece starts with the header row.
  extensions: [csv]
  grammar:
    - name: utf16
      pattern: '(\xFF\xFE|\xFE\xFF)?'
      expect: utf16 == ""
      else: the file is in UTF-16; save it as UTF-8
    # A byte order mark, a spreadsheet's "sep=" line, and blank rows.
    - pattern: '(\xEF\xBB\xBF)?("?sep=."?[\r\n]+)?([ ,;|\t]*[\r\n])*'
    - {name: header, type: record, same: true}
    # A title has one cell, where the rows below it have several. Repeating it would leave pieces with no header.
    - name: below
      at: here
      pattern: '([^\r\n]{0,80}[\r\n]*){0,8}'
      if: header matches `^("[^"]*"|[^",;|\t]*)[,;|\t]*\s*$`
      expect: below not matches `(^|[\r\n])("[^"]*"|[^",;|\t\r\n]*)[,;|\t]+[^,;|\t\s]`
      else: the row above has one cell and later ones have several, so it may be a title and not the header; remove the rows above the header, or use the format "lines"
    # Group names leave gaps in a row, and the column names below them fill every cell with a word.
    - name: secondRow
      at: here
      pattern: '[^\r\n]{0,400}'
      if: header matches `^("[^"]*"|[^"])*("[^"]*"|[^",;|\t\s])(,,+|;;+|\|\|+|\t\t+)[^,;|\t\s]`
      expect: secondRow matches `(^|[,;|\t])"?([,;|\t]|[-+.\d]|$)`
      else: this row and the one above may both be headers, and only one can be repeated; name every column in the first row, or use the format "lines"
    - type: units
  units:
    text: {quote: '"', separators: ",;|\t", loneCR: true}
