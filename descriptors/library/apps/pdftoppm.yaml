version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.2', covers: Poppler 22}
app:
  name: pdftoppm
  summary: Draws a PDF by pages, each to an image of its own.
  form:
    title: PDF to pictures
    about: Save the pages of a PDF as pictures
    icon: document
    install: Install the poppler-utils package.
    accepts: [pdf]
    damaged: 'May not be a PDF file|read xref table'
    presets:
      - name: One page
        task: Save a PDF page
        about: A picture of the page that you choose.
        parameters:
          page: {label: Page, value: '[1-9]\d*', default: '1'}
          dpi: {label: Resolution, choices: {Screen (150 dpi): '150', Print (300 dpi): '300', Fine (600 dpi): '600'}}
        output: '{stem(file)}-{page}.png'
        run: [pdftoppm, -png, -singlefile, -f, '{page}', -r, '{dpi}', '{file}', '{noext(output)}']
  syntax: word
  options:
    firstGiven: {names: [-f], value: '\d{1,9}', default: '1'}
    lastGiven: {names: [-l], value: '\d{1,9}', default: '0'}
    dpi: {names: [-r], value: '\d+(\.\d+)?', default: '150'}
    figure: {names: [-rx, -ry], value: '\d+(\.\d+)?'}
    pixels: {names: [-scale-to, -scale-to-x, -scale-to-y, -x, -y, -W, -H, -sz], value: '-?\d+'}
    png: [-png]
    jpeg: [-jpeg, -jpegcmyk]
    tiff: [-tiff]
    mono: [-mono]
    gray: [-gray]
    separator: {names: [-sep], value: '[\w.-]', default: '-'}
    setting: {names: [-jpegopt, -tiffcompression, -thinlinemode, -aa, -aaVector], value: '[\w=,]+'}
    colours: {names: [-displayprofile, -defaultgrayprofile, -defaultrgbprofile, -defaultcmykprofile], role: side}
    switch: [-cropbox, -hide-annotations, -overprint, -scale-dimension-before-rotation, -forcenum, -q]
    help: {names: [-v, -h, -help, --help], only: user}
  operands:
    document: {role: input}
    root: {role: output}
  let:
    facts: {run: [pdfinfo, '{staged(document)}']}
    fonts: {run: [pdffonts, -f, '{firstPage}', -l, '{lastPage}', '{staged(document)}']}
    # The last such line, since a title may hold any text.
    pages: 'int(last(findAll(facts, `(?m)^Pages: +(\d+)$`)))'
    firstPage: max(int(firstGiven), 1)
    lastPage: 'int(lastGiven) < 1 ? pages : min(int(lastGiven), pages)'
    extension: 'png ? "png" : jpeg ? "jpg" : tiff ? "tif" : mono ? "pbm" : gray ? "pgm" : "ppm"'
    settings: 'filter(parsed, .key not in ["firstGiven", "lastGiven", "document", "root"])'
    perPage: '(float(dpi) / 150) ** 2 * (png ? 0.25 : 0.05)'
  # Each test is cheaper than the next, and all are cheaper than listing the fonts.
  small: >-
    size(document) < 20000 || int(lastGiven) > 0 && (int(lastGiven) - firstPage + 1) * perPage < 1.5
    || lastPage == firstPage || (lastPage - firstPage + 1) * perPage < 1.5
  whole:
    - {when: help, why: pdftoppm only prints its help or version, fails: true}
    - {when: 'root in ["", "-"]', why: the pages go to standard output}
    - {when: firstPage > lastPage, why: there is no such page}
  salvage:
    - {when: png, finished: 'sofar.end endsWith "0000000049454e44ae426082"'} # IEND
    # Past the tables, and with no profile, these bytes can only end the image.
    - {when: extension == "jpg" && colours == "", finished: 'sofar.size > 1024 && sofar.end endsWith "ffd9"'}
    - when: 'extension in ["ppm", "pgm"] && !mono'
      finished: >-
        let header = capture(sofar.start, `^P[56]\n\d+ \d+\n255\n`); let figures = findAll(header, `\d+`);
        header != "" && sofar.size == len(header) + int(figures[1]) * int(figures[2]) * (figures[0] == "6" ? 3 : 1)
  split:
    - when: '!(fonts matches `(?m) no +(yes|no) +(yes|no) +(\d+ +\d+|\[none\])$` || facts matches `(?m)^Form: +[^n ]`)'
      run: [pdftoppm, '{map(settings, .words)}', -f, '{firstPage + from}', -l, '{firstPage + to - 1}', '{staged(document)}', page]
      <<: &pages
        range: lastPage - firstPage + 1
        unit: page
        cost:
          seconds: (lastPage - firstPage + 1) * perPage
          startup: 0.03
          bytes: '(lastPage - firstPage + 1) * (float(dpi) / 150) ** 2 * (png || jpeg || mono ? 3e5 : 6e6)'
        outputs:
          - from: 'page{separator}{pad(firstPage + n, len(string(pages)))}.{extension}'
            to: '{root}{separator}{pad(firstPage + n, len(string(pages)))}.{extension}'
    - <<: *pages
      view:
        why: the document needs fonts that it doesn't hold
        files: 'filter(map(["/.fonts", "/.fonts.conf", "/.local/share/fonts", "/.config/fontconfig"], env("HOME") + #), exists(#))'
      run: [pdftoppm, '{map(settings, .typed)}', -f, '{firstPage + from}', -l, '{firstPage + to - 1}', '{document}', '{piecePrefix}page']
  probe:
    files:
      probe.pdf: |
        %PDF-1.4
        1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
        2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
        3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 20 20]/Contents 4 0 R>> endobj
        4 0 obj <</Length 41>> stream
        1 0 0.5 rg 2 2 m 18 5 15 15 7 18 c h f n
        endstream endobj
        trailer <</Root 1 0 R>>
    steps:
      - {run: [pdftoppm, -v], expect: 'version [\d.]+'}
      - {run: [pdftoppm, -r, '72', probe.pdf, page], answer: [page-1.ppm]}
  examples:
    - name: every page, numbered to one width
      files: &book
        my book.pdf: |
          %PDF-1.4
          1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
          2 0 obj <</Type/Pages/Kids[10 0 R 11 0 R 12 0 R 13 0 R 14 0 R 15 0 R 16 0 R 17 0 R 18 0 R 19 0 R]/Count 10>> endobj
          4 0 obj <</Length 41>> stream
          1 0 0.5 rg 2 2 m 18 5 15 15 7 18 c h f n
          endstream endobj
          10 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 20 20]/Contents 4 0 R>> endobj
          11 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 21 30]/Contents 4 0 R>> endobj
          12 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 32 20]/Contents 4 0 R/Rotate 90>> endobj
          13 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 23 20]>> endobj
          14 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 24 20]/Contents 4 0 R>> endobj
          15 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 25 50]/Contents 4 0 R>> endobj
          16 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 26 20]/Contents 4 0 R/Rotate 270>> endobj
          17 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 27 20]/Contents 4 0 R>> endobj
          18 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 28 20]/Contents 4 0 R>> endobj
          19 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 29 20]/Contents 4 0 R>> endobj
          trailer <</Root 1 0 R>>
      run: [pdftoppm, -png, -r, '100', my book.pdf, my page]
    - name: some pages, scaled, into a folder
      files: *book
      prepare: [[mkdir, out]]
      run: [pdftoppm, my book.pdf, out/p, -f, '2', -l, '8', -gray, -jpeg, -jpegopt, quality=60, -scale-to-x, '64', -scale-to-y, '-1', -sep, _]
    - name: TIFF, with its resolution and compression
      files: *book
      run: [pdftoppm, -tiff, -tiffcompression, lzw, -mono, -r, '200', -l, '4', my book.pdf, page]
    - name: a font that it doesn't hold
      files:
        text.pdf: |
          %PDF-1.4
          1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
          2 0 obj <</Type/Pages/Kids[3 0 R 4 0 R]/Count 2/MediaBox[0 0 20 20]>> endobj
          3 0 obj <</Type/Page/Parent 2 0 R>> endobj
          4 0 obj <</Type/Page/Parent 2 0 R/Contents 5 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
          5 0 obj <</Length 28>> stream
          BT /F 12 Tf 2 4 Td (Zi) Tj ET
          endstream endobj
          trailer <</Root 1 0 R>>
      run: [pdftoppm, text.pdf, page]
