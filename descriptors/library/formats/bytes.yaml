version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: bytes
  description: Any file, in blocks of 64 KiB.
  grammar:
    - type: units
  units: {size: 65536, partial: true}
  mergeFrom: empty
