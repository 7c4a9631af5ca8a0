version: 1
format:
  name: bytes
  description: Any file, in blocks of 64 KiB.
  grammar:
    - type: units
  units: {size: 65536, partial: true}
  mergeFrom: empty
