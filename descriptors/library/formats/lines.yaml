version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: lines
  description: Text, by lines that end in a line feed.
  extensions: [txt, log, jsonl, ndjson]
  grammar:
    - name: utf16
      pattern: '(\xFF\xFE|\xFE\xFF)?'
      expect: utf16 == ""
      else: the file is in UTF-16; save it as UTF-8
    - type: units
  units:
    text: {}
  mergeFrom: empty
