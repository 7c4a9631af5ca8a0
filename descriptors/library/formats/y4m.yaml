version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: y4m
  description: Uncompressed video, by frames.
  extensions: [y4m]
  grammar:
    - is: YUV4MPEG2
    - {type: parameter, repeat: peek(1) == " "}
    - is: "\n"
    - name: layout
      value: 'count(colour) > 0 ? colour : "420"'
      expect: layout matches `^(mono(9|1[0-6])?|4(11|20|22|44)(jpeg|mpeg2|paldv|p(9|1[0-6]))?|444alpha)$`
      else: the colour space is not one whose frame size is known
    - name: chromaSamples
      value: >-
        layout startsWith "mono" ? 0 :
        layout startsWith "411" ? 2 * div(width + 3, 4) * height :
        layout startsWith "420" ? 2 * div(width + 1, 2) * div(height + 1, 2) :
        layout startsWith "422" ? 2 * div(width + 1, 2) * height :
        layout == "444alpha" ? 3 * width * height : 2 * width * height
    - name: frameSize
      value: '(width * height + chromaSamples) * (layout matches `(p|mono)\d+$` ? 2 : 1)'
    - type: units
  types:
    parameter:
      - is: " "
      - {name: letter, pattern: '[^ \n]?'}
      - switch: letter
        cases:
          W: [{name: width, type: decimal, same: true}]
          H: [{name: height, type: decimal, same: true}]
          C: [{name: colour, pattern: '[^ \n]*', same: true}]
          F: [{name: frameRate, pattern: '[^ \n]*', same: true}]
          else: [{pattern: '[^ \n]*'}]
  units:
    record:
      - is: FRAME
      - {pattern: ' [^\n]*', if: peek(1) == " "}
      - is: "\n"
      - {name: picture, type: bytes, size: frameSize}
  mergeFrom: arrival
