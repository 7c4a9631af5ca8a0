version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: xz
  description: One xz stream, by blocks. Merging gives one stream, since some readers stop after the first.
  extensions: [xz, txz]
  grammar:
    - {pattern: '\xFD7zXZ\x00', else: this is not an xz file}
    - {name: checkType, type: u16be, same: true}
    - {name: headerCRC, type: u32le, value: crc32(checkType), verify: true}
    # Only the index says where blocks end, and only the footer says where the index starts.
    - {is: YZ, at: here + rest - 2, else: 'the file is cut short, or something follows its stream'}
    - {name: indexWords, type: u32le, at: here + rest - 8}
    - {type: units, size: rest - 12 - 4 * (indexWords + 1)}
    - name: index
      fields:
        - {name: indicator, is: "\0"}
        - {name: blocks, type: varint, value: count(records)}
        - name: entries
          index:
            entries: blocks
            entry:
              - {name: unpaddedSize, type: varint, fact: true}
              - {name: uncompressedSize, type: varint, fact: true}
            spans: div(unpaddedSize + 3, 4) * 4
        - {type: padding, size: '(4 - size(indicator, blocks, entries) % 4) % 4'}
    - {name: indexCRC, type: u32le, value: crc32(index), verify: true}
    - {name: footerCRC, type: u32le, value: crc32(footer), verify: true}
    - name: footer
      fields:
        - {name: backwardSize, type: u32le, value: 'div(size(index), 4)', verify: true}
        - {name: footerCheckType, type: u16be, value: checkType, verify: true}
    - is: YZ
  mergeFrom: arrival
