version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: pnm
  description: Binary PBM, PGM and PPM images, by rows.
  extensions: [pnm, pbm, pgm, ppm]
  grammar:
    - name: kind
      pattern: P[456]
      same: true
      else: only binary images (P4, P5 and P6) have rows of one length; save the image in binary form
    - type: gap
    - {name: width, type: decimal, same: true}
    - type: gap
    - {name: height, type: decimal, value: units}
    - if: kind != "P4"
      fields:
        - type: gap
        - {name: maximum, type: decimal, same: true}
    - {pattern: '\s', else: one space or line break must end the header}
    - name: rowSize
      value: 'kind == "P4" ? div(width + 7, 8) : width * (kind == "P6" ? 3 : 1) * (maximum > 255 ? 2 : 1)'
    - {type: units, size: height * rowSize}
  types:
    gap:
      - {pattern: '(\s|#[^\r\n]*[\r\n])+', else: a space or line break must follow each item of the header}
  units: {size: rowSize}
