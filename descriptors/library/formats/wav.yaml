version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: wav
  description: Uncompressed sound, by sample frames.
  extensions: [wav, wave]
  grammar:
    - {is: RIFF, else: 'a WAV file starts with "RIFF"; RF64 and big-endian files can''t be cut'}
    - {name: riffSize, type: u32le, value: size(riff)}
    - name: riff
      # Many writers overstate this size. A file that is cut short still shows in its last chunk.
      size: min(riffSize, rest)
      fields:
        - is: WAVE
        - {type: chunk, repeat: rest >= 8}
    # Some writers count the last padding byte out, and some taggers append to the file.
    - {name: strayPadding, pattern: '\x00?'}
    - name: tags
      if: rest > 0
      pattern: ID3|TAG|APETAGEX
      else: data follows where the header says that the file ends; the recording may not have been closed properly
    - type: bytes
  types:
    chunk:
      - {name: id, type: text, size: 4}
      - {name: size, type: u32le, value: size(body)}
      - name: body
        # A writer to a pipe can't go back to fill in the size, and leaves a huge one.
        size: 'id == "data" && size >= 0x7FFFF000 ? min(size, rest) : size'
        switch: id
        cases:
          "fmt ":
            - {type: sampleFormat, same: true}
          fact:
            - {name: sampleFrames, type: u32le, value: units}
          data:
            - type: units
      - {type: padding, size: size % 2}
    sampleFormat:
      - {name: tag, type: u16le}
      - {name: channels, type: u16le}
      - {name: sampleRate, type: u32le}
      - {name: byteRate, type: u32le}
      - {name: blockAlign, type: u16le}
      - {name: bitsPerSample, type: u16le}
      - if: tag == 0xFFFE
        fields:
          - {name: extensionSize, type: u16le}
          - {name: validBits, type: u16le}
          - {name: channelMask, type: u32le}
          - {name: extendedTag, type: u16le}
      - name: encoding
        value: 'tag == 0xFFFE ? extendedTag : tag'
        # Integers, floating point, A-law and mu-law.
        expect: encoding in [1, 3, 6, 7]
        else: the sound is compressed, so its samples can't be cut apart; convert it to PCM
  units: {size: blockAlign}
  edits:
    - delete: strayPadding
