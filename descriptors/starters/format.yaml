# A start for a binary file with a signature, a count, and that many records.
# Try it with: zing descriptors check NAME.yaml
version: 1
format:
  name: NAME
  description: Records with a length byte each, cut between records.
  extensions: [NAME]
  grammar:
    - is: MAGIC
    - {name: total, type: u32le, value: units}
    - {name: data, type: units, size: rest}
  units:
    record:
      - {name: length, type: u8}
      - {type: bytes, size: length}
